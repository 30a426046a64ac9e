//! Divides a query's work by time, so that the groups of one window can be shown and freed before the next is read.

use std::ops::RangeInclusive;

use hydrant_values::time::Millis;

/// A window takes at least this many rows, if there are as many, so that every core has a share.
const MIN_ROWS: u64 = 400_000;

/// The buckets that some stored rows may lie in, and how many rows they are.
pub struct Span {
    pub buckets: RangeInclusive<Millis>,
    pub rows: u64,
}

/// The spans that reach into some buckets, in order. Each is its index and the buckets to take of it.
///
/// A span's first window takes all that is earlier, and its last all that is later. So no row is lost, even where
/// another engine's statistics are too narrow.
pub type Window = Vec<(usize, RangeInclusive<Millis>)>;

/// `spans` are in the order of their starts. One that reaches into several windows is read for each, so a window ends
/// only once it has as many new rows as it hands on. No more than twice the rows are then read in all.
pub fn windows(spans: &[Span]) -> Vec<Window> {
    let (mut windows, mut open, mut new_rows) = (Vec::new(), Window::new(), 0);
    for (index, span) in spans.iter().enumerate() {
        let start = *span.buckets.start();
        let goes_on = |index: usize| *spans[index].buckets.end() >= start;
        let is_later = index > 0 && start > *spans[index - 1].buckets.start();
        if is_later && new_rows >= MIN_ROWS {
            let handed_on = Vec::from_iter(
                open.iter()
                    .map(|(index, _)| *index)
                    .filter(|index| goes_on(*index)),
            );
            if handed_on
                .iter()
                .map(|index| spans[*index].rows)
                .sum::<u64>()
                <= new_rows
            {
                for (_, buckets) in open.iter_mut().filter(|(index, _)| goes_on(*index)) {
                    *buckets = *buckets.start()..=start - 1;
                }
                let next = handed_on
                    .into_iter()
                    .map(|index| (index, start..=Millis::MAX));
                windows.push(std::mem::replace(&mut open, next.collect()));
                new_rows = 0;
            }
        }
        open.push((index, Millis::MIN..=Millis::MAX));
        new_rows += span.rows;
    }
    windows.push(open);
    windows
}

/// One window in place of some that follow each other.
pub fn joined(windows: &[Window]) -> Window {
    let mut pieces = windows.concat();
    pieces.sort_by_key(|(index, buckets)| (*index, *buckets.start()));
    pieces.dedup_by(|later, earlier| {
        let is_same_span = later.0 == earlier.0;
        if is_same_span {
            earlier.1 = *earlier.1.start()..=*later.1.end();
        }
        is_same_span
    });
    pieces
}

#[cfg(test)]
#[test]
fn every_bucket_is_in_one_window_with_all_its_spans_and_rows_are_read_at_most_twice() {
    let mut random = fastrand::Rng::with_seed(1);
    for longest in [0, 3, 30, 300].repeat(3) {
        let span = |_| {
            let start = random.i64(0..100);
            Span {
                buckets: start..=start + random.i64(0..=longest),
                rows: random.u64(..MIN_ROWS),
            }
        };
        let mut spans = Vec::from_iter((0..60).map(span));
        spans.sort_by_key(|span| *span.buckets.start());
        let windows = windows(&spans);
        assert!(longest > 3 || windows.len() > 10);
        let windows = Vec::from_iter(windows.chunks(random.usize(1..4)).map(joined));
        let mut last_window = 0;
        for bucket in -1..400 {
            let window_of = |index: usize| {
                let takes = |window: &usize| {
                    windows[*window]
                        .iter()
                        .any(|it| it.0 == index && it.1.contains(&bucket))
                };
                let taking = Vec::from_iter((0..windows.len()).filter(takes));
                assert_eq!(taking.len(), 1);
                spans[index].buckets.contains(&bucket).then_some(taking[0])
            };
            if let [first, rest @ ..] = &Vec::from_iter((0..60).filter_map(window_of))[..] {
                assert!(*first >= last_window && rest.iter().all(|it| it == first));
                last_window = *first;
            }
        }
        let read = windows
            .iter()
            .flatten()
            .map(|(index, _)| spans[*index].rows);
        assert!(read.sum::<u64>() <= 2 * spans.iter().map(|span| span.rows).sum::<u64>());
    }
}
