//! Runs hosts one at a time. At each call to the store, the seed decides who goes on and what goes wrong.

use std::sync::{Arc, Condvar, Mutex};

use hydrant_base::clock::SIMULATED;
use hydrant_storage::faults::Fault;
use hydrant_values::time::Millis;

/// Any time with thirteen digits.
const EPOCH: Millis = 1_800_000_000_000;

pub struct Scheduler {
    state: Mutex<State>,
    wake_ups: Vec<Condvar>,
    /// For the rare moments at which two threads of a host call.
    callers: Vec<Mutex<()>>,
}

struct State {
    random: fastrand::Rng,
    clock: Millis,
    running: Option<usize>,
    /// When each host may go on. `None` once it has ended.
    wakes: Vec<Option<Millis>>,
    is_dead: Vec<bool>,
    /// The worst moment for a stall is before a host has learnt that its write landed.
    stalls_next: Vec<bool>,
}

impl Scheduler {
    /// The hosts start at random times, and each must run in [`run_host`](Self::play).
    pub fn new(seed: u64, hosts: usize) -> Arc<Self> {
        let mut random = fastrand::Rng::with_seed(seed);
        let spread = [30, 150, 500][random.usize(..3)];
        let wakes = (0..hosts)
            .map(|_| Some(EPOCH + random.i64(0..spread)))
            .collect();
        let mut state = State {
            random,
            clock: EPOCH,
            running: None,
            wakes,
            is_dead: vec![false; hosts],
            stalls_next: vec![false; hosts],
        };
        state.choose();
        let (wake_ups, callers) = (0..hosts).map(|_| Default::default()).unzip();
        Arc::new(Self {
            state: Mutex::new(state),
            wake_ups,
            callers,
        })
    }

    /// The time before any host has started, and one after all have ended.
    pub const BEFORE: Millis = EPOCH - 1;
    pub const AFTER: Millis = EPOCH + 1_000_000;

    pub fn run_host(&self, host: usize, work: impl FnOnce()) {
        self.await_turn(host);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        self.pass_on(|state| state.wakes[host] = None);
        outcome.unwrap();
    }

    /// Lets others run, and then says how the host's next call ends.
    pub fn outcome(&self, host: usize, is_create: bool) -> Option<Fault> {
        let (_caller, mut fault) = (self.callers[host].lock().unwrap(), None);
        self.pass_on(|state| {
            match state.random.u16(..1000) {
                roll if std::mem::take(&mut state.stalls_next[host]) || roll < 20 => {
                    state.wakes[host] = Some(state.clock + state.random.i64(10..300));
                }
                20..22 => state.is_dead[host] = true,
                22..30 => fault = Some(Fault::Fails),
                _ if is_create && state.random.u8(..6) == 0 => {
                    (fault, state.stalls_next[host]) =
                        (Some(Fault::LandsAndFails), state.random.bool());
                }
                _ => {}
            }
            fault = if state.is_dead[host] {
                Some(Fault::Kills)
            } else {
                fault.take()
            };
        });
        self.await_turn(host);
        fault
    }

    fn pass_on(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock().unwrap();
        change(&mut state);
        state.choose();
        state
            .running
            .inspect(|&next| self.wake_ups[next].notify_one());
    }

    fn await_turn(&self, host: usize) {
        let state = self.wake_ups[host].wait_while(self.state.lock().unwrap(), |state| {
            state.running != Some(host)
        });
        SIMULATED.set(Some(state.unwrap().clock));
    }
}

impl State {
    fn choose(&mut self) {
        self.clock = self
            .wakes
            .iter()
            .flatten()
            .copied()
            .min()
            .unwrap_or(0)
            .max(self.clock + 1);
        let awake = (0..self.wakes.len())
            .filter(|&host| self.wakes[host].is_some_and(|wake| wake <= self.clock));
        self.running = self.random.choice(awake.collect::<Vec<_>>());
    }
}
