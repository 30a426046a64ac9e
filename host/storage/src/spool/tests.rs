use hydrant_base::error::Kind;

use super::*;
use crate::faults::{Fault, Faulty};

fn start(storage: &Arc<Faulty>, floor: u64) -> Spool {
    Spool::start(storage.clone(), "spool".into(), floor, || Ok(())).unwrap()
}

fn entries(spool: &Spool, mut from: u64) -> Vec<String> {
    let mut all = Vec::new();
    while let found @ [.., (last, _)] = &spool.read(from).unwrap()[..] {
        all.extend(
            found
                .iter()
                .map(|(_, entry)| String::from_utf8(entry.to_vec()).unwrap()),
        );
        from = last + 1;
    }
    all
}

/// Appends twice, and trims all before the second entry as a commit would. Returns that floor.
fn move_on(spool: &Spool) -> u64 {
    spool.append(&[b"spent"]).unwrap();
    let floor = spool.append(&[b"needed"]).unwrap();
    spool.trim(floor, None).unwrap();
    floor
}

#[test]
fn a_deposed_host_cannot_acknowledge_what_its_successor_has_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Faulty::new(&folder);
    let old = start(&storage, 0);
    old.append(&[b"a", b"b"]).unwrap();
    let new = start(&storage, 0);
    assert_eq!(old.append(&[b"lost"]).unwrap_err().kind, Kind::Fenced);
    assert_eq!(entries(&new, 0), ["a", "b"]);
}

#[test]
fn the_fence_outlives_trimming() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Faulty::new(&folder);
    let paused = start(&storage, 0);
    let floor = move_on(&start(&storage, 0));
    assert_eq!(paused.append(&[b"lost"]).unwrap_err().kind, Kind::Fenced);
    assert_eq!(
        storage.list("spool").unwrap().len(),
        3,
        "two fences and the entry at the floor"
    );
    assert_eq!(entries(&start(&storage, floor), floor), ["needed"]);
}

#[test]
fn a_slow_starter_that_fences_a_trimmed_slot_learns_that_it_is_not_the_owner() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Faulty::new(&folder);
    let first = start(&storage, 0);
    let owner = Arc::new(Mutex::new("slow"));
    let (shared, claimed) = (storage.clone(), owner.clone());
    // The slow starter has chosen slot 1. Before it writes, that slot is filled, taken over and trimmed.
    let overtake = move || {
        first.append(&[b"spent"]).unwrap();
        *locked(&claimed) = "fast";
        move_on(&start(&shared, 0));
    };
    storage.inject("spool", Fault::Before(Box::new(overtake)));
    let still_owner = || {
        if *locked(&owner) == "slow" {
            Ok(())
        } else {
            Err(Error::fenced("deposed"))
        }
    };
    let slow = Spool::start(storage.clone(), "spool".into(), 0, still_owner);
    assert_eq!(
        storage.list("spool").unwrap()[1].size,
        object::FENCE_BYTES,
        "its fence landed in the trimmed slot"
    );
    assert_eq!(slow.err().map(|error| error.kind), Some(Kind::Fenced));
}

#[test]
fn an_append_is_stored_once_whether_or_not_a_failed_write_landed() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Faulty::new(&folder);
    let spool = start(&storage, 0);
    for (fault, entry) in [(Fault::LandsAndFails, b"a"), (Fault::Fails, b"b")] {
        storage.inject("spool", fault);
        spool.append(&[entry]).unwrap();
    }
    assert!(storage.has_used_all_faults());
    assert_eq!(entries(&start(&storage, 0), 0), ["a", "b"]);
}

#[test]
fn appends_that_wait_share_one_object_and_get_their_own_positions() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Faulty::new(&folder);
    let spool = start(&storage, 0);
    let in_flight = locked(&spool.next_slot);
    std::thread::scope(|scope| {
        let spool = &spool;
        let appends = ["a", "b", "c"].map(|entry| {
            (
                entry,
                scope.spawn(move || spool.append(&[entry.as_bytes()]).unwrap()),
            )
        });
        while locked(&spool.waiting).len() < 3 {
            std::thread::yield_now();
        }
        drop(in_flight);
        for (entry, append) in appends {
            assert_eq!(entries(spool, append.join().unwrap())[0], entry);
        }
    });
    assert_eq!(storage.list("spool").unwrap().len(), 2);
}

#[test]
fn a_damaged_or_missing_object_is_an_error_that_names_it() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Faulty::new(&folder);
    let spool = start(&storage, 0);
    spool.append(&[b"a"]).and(spool.append(&[b"b"])).unwrap();
    let file = folder.path().join(spool.name(1));
    let whole = std::fs::read(&file).unwrap();
    for byte in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[byte] ^= 1;
        for bytes in [&damaged, &whole[..byte]] {
            std::fs::write(&file, bytes).unwrap();
            assert!(spool.read(0).unwrap_err().to_string().contains("01.spool"));
        }
    }
    std::fs::remove_file(&file).unwrap();
    let error = Spool::start(storage.clone(), "spool".into(), 0, || Ok(()))
        .err()
        .unwrap();
    assert!(
        error
            .to_string()
            .contains("01.spool: this part of the spool is missing"),
        "{error}"
    );
}
