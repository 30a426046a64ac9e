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

pub struct Window {
    pub buckets: RangeInclusive<Millis>,
    /// The indices of the spans that reach into it, in order.
    pub spans: Vec<usize>,
}

/// `spans` are in the order of their starts. One that reaches into several windows is read for each, so a window ends
/// only once it has as many new rows as it hands on. No more than twice the rows are then read in all.
pub fn windows(spans: &[Span]) -> Vec<Window> {
    let (mut windows, mut open) = (Vec::new(), Vec::<usize>::new());
    let (mut first, mut new_rows) = (Millis::MIN, 0);
    for (index, span) in spans.iter().enumerate() {
        let start = *span.buckets.start();
        let is_later = index > 0 && start > *spans[index - 1].buckets.start();
        if is_later && new_rows >= MIN_ROWS {
            let goes_on = |index: &usize| *spans[*index].buckets.end() >= start;
            let handed_on: Vec<_> = open.iter().copied().filter(goes_on).collect();
            if handed_on
                .iter()
                .map(|index| spans[*index].rows)
                .sum::<u64>()
                <= new_rows
            {
                let spans = std::mem::replace(&mut open, handed_on);
                windows.push(Window {
                    buckets: first..=start - 1,
                    spans,
                });
                (first, new_rows) = (start, 0);
            }
        }
        open.push(index);
        new_rows += span.rows;
    }
    windows.push(Window {
        buckets: first..=Millis::MAX,
        spans: open,
    });
    windows
}

#[cfg(test)]
#[test]
fn every_bucket_is_in_one_window_with_all_its_spans_and_rows_are_read_at_most_twice() {
    let mut random = fastrand::Rng::with_seed(1);
    for longest in [0, 3, 30, 300].repeat(20) {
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
        for bucket in -1..400 {
            let holding = Vec::from_iter(windows.iter().filter(|it| it.buckets.contains(&bucket)));
            assert_eq!(holding.len(), 1);
            let mut wanted = (0..60).filter(|index| spans[*index].buckets.contains(&bucket));
            assert!(wanted.all(|index| holding[0].spans.contains(&index)));
        }
        let read = windows
            .iter()
            .flat_map(|it| &it.spans)
            .map(|index| spans[*index].rows);
        assert!(read.sum::<u64>() <= 2 * spans.iter().map(|span| span.rows).sum::<u64>());
        assert!(longest > 3 || windows.len() > 10);
    }
}
