//! Seeded histories in which hosts ingest, replace, repair, compact, vacuum and depose each other over a store that misbehaves.
//!
//! The Delta kernel's own reads are one step, and never fail. In most histories a quicker model answers for it.

mod hosts;
mod records;
mod scheduler;
mod sources;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use Role::*;
use hosts::Host;
use hydrant_base::clock::SIMULATED;
use hydrant_base::error::{Error, Result};
use hydrant_storage::Store;
use hydrant_storage::faults::Faulty;
use hydrant_table::{LogModel, Precondition, Scan, Table, WAIVED};
use hydrant_values::value::Cell;
use records::{
    DELETED, Guarantees, PARTITION, REPLACING, WINDOWED, column_of, is_on_replaced_day, is_reject,
};
use scheduler::Scheduler;

use crate::histories::assert_all_are_clean;

/// One history in this many has the real kernel. It is prime, so those histories are of every kind.
const KERNEL_PERIOD: u64 = 97;

/// What a host does.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    PullWindowed,
    /// The ids from the first up to the second.
    Receive(i64, i64),
    Pull(&'static str),
    Replace(i64),
    Compact,
    Vacuum,
    Delete,
    Rewrite,
    Replay(&'static str),
}

const ROLES: [Role; 18] = [
    PullWindowed,
    Receive(100, 106),
    Receive(200, 206),
    Receive(300, 304),
    Pull("a"),
    Pull("a"),
    Pull("b"),
    Replace(REPLACING + 2),
    Replace(REPLACING + 4),
    Compact,
    Compact,
    Compact,
    Vacuum,
    Delete,
    Rewrite,
    Replay("b"),
    Replay("b"),
    Replay("push"),
];

impl Role {
    fn play(self, host: &Host) -> Result<()> {
        match self {
            PullWindowed => host.pull_windowed(),
            Receive(first, end) => host.receive(first..end),
            Pull(source) => host.pull(source, 2),
            Replace(first) => host.replace(first),
            Compact => host.compact(),
            Vacuum => host.vacuum(),
            Delete => host.delete(),
            Rewrite => host.rewrite(),
            Replay(source) => host.replay(source),
        }
    }
}

/// Most faults need only two or three hosts, and a short log replays faster.
fn some_roles(seed: u64) -> Vec<Role> {
    let (mut random, mut roles) = (fastrand::Rng::with_seed(!seed), ROLES.to_vec());
    random.shuffle(&mut roles);
    if !seed.is_multiple_of(20) {
        roles.truncate(random.usize(3..=7));
    }
    roles
}

/// Fails with what was lost or repeated.
fn history(seed: u64, roles: &[Role], waived: Option<Precondition>) -> Result<()> {
    let store = Store::in_memory();
    let model = (seed % KERNEL_PERIOD != 2).then(|| LogModel::start(Arc::new(store.clone())));
    let guarantees = Arc::<Mutex<_>>::default();
    let scheduler = Scheduler::new(seed, roles.len());
    let healthy = || Host {
        table: Table::new(Arc::new(store.clone())),
        guarantees: guarantees.clone(),
        seed: None,
    };
    SIMULATED.set(Some(Scheduler::BEFORE));
    // In the others, the hosts also race to create the table.
    if !seed.is_multiple_of(3) {
        healthy().replace(REPLACING)?;
        healthy().pull("b", 1)?;
    }
    // So that there are files to merge, and rejects to replay.
    if seed % 3 == 2 {
        healthy().pull("b", 2)?;
    }
    std::thread::scope(|scope| {
        for (number, role) in roles.iter().enumerate() {
            let (scheduler, fault_source) = (&scheduler, scheduler.clone());
            let outcome = move |is_create| {
                // Whichever of the host's threads calls.
                WAIVED.set(waived);
                fault_source.outcome(number, is_create)
            };
            let table = Table::new(Faulty::over(store.clone(), outcome));
            let host = Host {
                table,
                guarantees: guarantees.clone(),
                seed: Some(seed * 100 + number as u64),
            };
            scope.spawn(move || {
                // Any host may fail. None may break a promise.
                scheduler.run_host(number, || drop(role.play(&host)));
            });
        }
    });
    SIMULATED.set(Some(Scheduler::AFTER));
    let host = healthy();
    host.receive(0..0)?;
    host.pull("b", 0)?;
    host.pull("a", usize::MAX)?;
    let windowed = if roles.contains(&PullWindowed) {
        host.pull_windowed().map(|()| WINDOWED)?
    } else {
        0..0
    };
    host.vacuum()?;
    if model.is_none() {
        LogModel::compare_with_kernel(&(Arc::new(store) as _))?;
    }
    verify(
        &host.table,
        PARTITION.chain(windowed),
        if roles.contains(&Delete) {
            &DELETED
        } else {
            &[]
        },
        &guarantees.lock().unwrap(),
    )
}

fn verify(
    table: &Table,
    pulled: impl Iterator<Item = i64>,
    deleted: &[i64],
    guarantees: &Guarantees,
) -> Result<()> {
    let counts = counts(table)?;
    let replacing: Vec<_> = counts.range(REPLACING..).map(|(id, _)| *id).collect();
    let replaced_until = match replacing[..] {
        [] => 0,
        [first, second] if first % 2 == 0 && second == first + 1 => {
            guarantees.replace_began[&first]
        }
        _ => {
            return Err(Error::failed(format!(
                "the rows of these replaces are mixed: {replacing:?}"
            )));
        }
    };
    if let Some((id, count)) = counts.iter().find(|(_, count)| **count != 1) {
        return Err(Error::failed(format!("{id} is there {count} times")));
    }
    let may_be_replaced = |id: i64| {
        is_on_replaced_day(id)
            && !is_reject(id)
            && guarantees
                .first_published
                .get(&id)
                .is_some_and(|at| *at <= replaced_until)
    };
    let lost = pulled
        .chain(guarantees.acknowledged.iter().copied())
        .find(|id| !counts.contains_key(id) && !may_be_replaced(*id) && !deleted.contains(id));
    lost.map_or(Ok(()), |id| Err(Error::failed(format!("{id} is lost"))))
}

/// How often each id is a row or a reject. It reads every file that the log names. A row without its own column is none.
fn counts(table: &Table) -> Result<BTreeMap<i64, u64>> {
    let snapshot = table.snapshot()?;
    let mut columns = snapshot.columns()?;
    columns.sort_by_key(|column| matches!(column.role, hydrant_engine::Role::Metric(_)));
    let mut counts = BTreeMap::new();
    let scan = Scan::all_rows(table, &columns);
    for file in scan.parts(&snapshot)? {
        for rows in scan.open_part(&file)? {
            let rows = rows?;
            for row in 0..rows.times.len() {
                let value = |name: &str| {
                    let index = columns[1..].iter().position(|column| column.name == name)?;
                    Some(rows.dimensions[index].cell(row))
                };
                if let (Some(Cell::Long(id)), Cell::Long(count)) =
                    (value("id"), rows.metrics[0][0].cell(row))
                    && value(&column_of(id)) == Some(Cell::Text("x"))
                    && !(is_reject(id) && WINDOWED.contains(&id))
                {
                    *counts.entry(id).or_default() += count.cast_unsigned();
                }
            }
        }
    }
    table.rejects().for_each(&snapshot, |reject| {
        let id = serde_json::from_str::<serde_json::Value>(&reject.raw).unwrap()["id"]
            .as_i64()
            .unwrap();
        *counts.entry(id).or_default() += 1;
        if is_reject(id) {
            Ok(())
        } else {
            Err(Error::failed(format!(
                "{id} is a reject: {}",
                reject.reason
            )))
        }
    })?;
    Ok(counts)
}

#[test]
fn no_history_loses_or_repeats_a_record() {
    assert_all_are_clean(20, |seed| history(seed, &some_roles(seed), None));
}

#[test]
fn without_any_one_precondition_some_history_does() {
    use Precondition::*;
    let (receive, replace) = (Receive(100, 106), Replace(REPLACING + 2));
    // Each search starts at a seed that has shown it. Some others leave both readers of a key waiting for ever.
    for (waived, known, roles) in [
        (NotVacuumed, 19, &[Pull("b"), Vacuum, Vacuum, Vacuum][..]),
        (Ownership, 3, &[Pull("a"), Pull("a"), Pull("a")]),
        (
            NotLanded,
            2,
            &[Pull("a"), receive, Rewrite, Rewrite, Compact],
        ),
        (ExclusiveKeys, 7, &[Pull("a"), Pull("b")]),
        (FreshRemoves, 8, &[replace, Compact, Compact]),
        (NoNewRows, 2, &[replace, receive, Pull("a")]),
        (InputsLive, 2, &[Compact, Compact, Compact]),
        (RepairedFilesLive, 2, &[Rewrite, Delete, Compact]),
        (RejectsUnchanged, 2, &[Replay("b"), Replay("b")]),
    ] {
        let found = (known..known + 100)
            .find_map(|seed| Some((seed, history(seed, roles, Some(waived)).err()?)));
        let (seed, harm) = found.unwrap_or_else(|| panic!("nothing went wrong without {waived:?}"));
        println!("without {waived:?}, seed {seed}: {harm}");
        history(seed, roles, None).unwrap();
    }
}
