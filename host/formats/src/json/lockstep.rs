//! Reads a run of objects side by side, along the [`Grammar`].
//!
//! Each record has a cursor, which waits at a node. A visit takes all the cursors of one node past their values, and
//! sends each along its next literal. Records that have the same members in the same order stay together from start to
//! end. One that is not valid, or past a limit, is left unread.

use hydrant_base::vector::{Vectors, WIDTH, vectorized, whole_block_at};
use hydrant_values::columns::{Kind, Token};

use super::grammar::{Grammar, Literal, LiteralId, Node, Stage};
use super::queue::{Cursor, Queue};
use super::scalars::{self, Family, Scalar, Window};
use super::scanner::Scanner;
use crate::run::{RUN_ROWS, Run};
use crate::{FieldId, FieldNames};

/// After a run that was mostly in vain, this many are not tried.
const SKIPPED_RUNS: u32 = 15;
/// A visit costs about what the scanner takes for this many values.
const MIN_RECORDS: usize = 6;

pub struct Lockstep {
    grammar: Grammar,
    queue: Queue,
    /// Those of the node that is being visited.
    cursors: Vec<Cursor>,
    /// For each of those, the length of its value, and then whether its literal is the usual one.
    lengths: [u8; RUN_ROWS],
    /// Those that part from the others.
    strays: Vec<Cursor>,
    literal_ids: [LiteralId; RUN_ROWS],
    runs_to_skip: u32,
}

impl Lockstep {
    pub fn new() -> Self {
        Self {
            grammar: Grammar::new(),
            queue: Queue::default(),
            cursors: Vec::new(),
            lengths: [0; _],
            strays: Vec::new(),
            literal_ids: [Grammar::NO_LITERAL; _],
            runs_to_skip: 0,
        }
    }

    pub fn read(&mut self, run: &mut Run, text: &str, fields: &mut FieldNames) {
        if run.ranges.len() < MIN_RECORDS {
            return;
        }
        if self.runs_to_skip > 0 {
            self.runs_to_skip -= 1;
            return;
        }
        let rows = run.ranges.iter().zip(0..=u8::MAX);
        self.cursors.clear();
        self.cursors.extend(rows.map(|(range, row)| Cursor {
            at: range.start,
            row,
        }));
        self.queue.start(&mut self.cursors, &self.grammar);
        while let Some(node) = self.queue.next(&mut self.cursors) {
            self.visit(node, run, text, fields);
        }
        let read = run.is_read.iter().filter(|is_read| **is_read).count();
        if 2 * read < run.ranges.len() {
            self.runs_to_skip = SKIPPED_RUNS;
        }
    }

    fn visit(&mut self, node: Node, run: &mut Run, text: &str, fields: &mut FieldNames) {
        if node == Node::END {
            for Cursor { at, row } in self.cursors.drain(..) {
                run.is_read[usize::from(row)] = at == run.ranges[usize::from(row)].end;
            }
            return;
        }
        self.mark(node, run);
        if node.stage == Stage::Value {
            self.take_values(node, run, text);
        } else {
            self.lengths = [0; _];
        }
        let (count, usual) = (self.cursors.len(), self.queue.state(node).usual);
        self.strays.clear();
        if usual == Grammar::NO_LITERAL {
            for (cursor, length) in self.cursors.iter_mut().zip(&self.lengths) {
                cursor.at += u32::from(*length);
            }
            std::mem::swap(&mut self.cursors, &mut self.strays);
        } else {
            self.take_literal(usual, text.as_bytes());
            let target = self.grammar.literals[usize::from(usual)].target;
            self.queue
                .send_all(target, &mut self.cursors, &self.grammar);
        }
        if !self.strays.is_empty() {
            let (last, followers) = self.send_strays(node, run, text, fields);
            let is_short = usize::from(self.grammar.literals[usize::from(last)].length) <= WIDTH;
            if 2 * followers > count && is_short {
                self.queue.state(node).usual = last;
            } else if 3 * self.strays.len() > 2 * count {
                self.queue.state(node).usual = Grammar::NO_LITERAL;
            }
        }
    }

    /// Finds the length of each cursor's value. Those that stand before no scalar go on to the slot's opening.
    fn take_values(&mut self, node: Node, run: &mut Run, text: &str) {
        let (slot, bytes) = (&self.grammar.slots[usize::from(node.slot)], text.as_bytes());
        let (field, is_opaque) = (slot.field, slot.is_opaque);
        let opening = Node::new(node.slot, Stage::Opening);
        let is_nested = |it: &Cursor| {
            matches!(
                bytes.get(it.at as usize),
                Some(b'{' | b'[' | b']' | ..=b' ')
            )
        };
        if !is_opaque && self.cursors.iter().all(is_nested) {
            return self
                .queue
                .send_all(opening, &mut self.cursors, &self.grammar);
        }
        let (family, column) = (self.queue.state(node).family, run.column(field));
        let values = Values {
            bytes,
            cursors: &self.cursors,
            lengths: &mut self.lengths,
        };
        if field == FieldId::UNREAD {
            values.check(family, |_, _| {});
        } else {
            let column = &mut *column;
            values.check(family, move |row, token| column[usize::from(row)] = token);
        }
        let (count, mut others, mut better, mut has_escapes) =
            (self.cursors.len(), 0, family, false);
        self.strays.clear();
        for index in zeros(&self.lengths, count) {
            let cursor = &mut self.cursors[index];
            let mut scanner = Scanner::of_lines(text, cursor.at as usize);
            if !is_opaque && is_nested(cursor) {
                self.strays.push(*cursor);
            } else if let Ok(token) = scanner.value() {
                (column[usize::from(cursor.row)], cursor.at) = (token, scanner.at as u32);
                (better, others) = (better.after(token), others + 1);
                has_escapes |= token.kind() == Kind::Escaped;
                continue;
            }
            self.cursors.swap_remove(index);
            self.lengths[index] = self.lengths[self.cursors.len()];
        }
        if has_escapes {
            run.note_escapes(field);
        }
        // A longer way costs every value, so it must spare the scanner more of them.
        let rows_per_other = if better == Family::LongTexts { 12 } else { 64 };
        if others * rows_per_other > count {
            self.queue.state(node).family = better;
        }
        self.queue
            .send_all(opening, &mut self.strays, &self.grammar);
    }

    /// Takes each cursor past its value. It stays and goes past the literal if that comes next, and else becomes a stray.
    fn take_literal(&mut self, id: LiteralId, bytes: &[u8]) {
        let Literal {
            start,
            ignored,
            length,
            ..
        } = self.grammar.literals[usize::from(id)];
        let (cursors, lengths, length) =
            (&mut self.cursors[..], &mut self.lengths, u32::from(length));
        vectorized(
            #[inline(always)]
            move |vectors| {
                for (cursor, outcome) in cursors.iter_mut().zip(lengths) {
                    let at = cursor.at + u32::from(*outcome);
                    let same = vectors.equal(whole_block_at(bytes, at as usize), &start);
                    (cursor.at, *outcome) = (at + length, u8::from(same | ignored == u32::MAX));
                }
            },
        );
        self.strays.clear();
        for index in zeros(&self.lengths, self.cursors.len()) {
            let Cursor { at, row } = self.cursors.swap_remove(index);
            self.strays.push(Cursor {
                at: at - length,
                row,
            });
        }
    }

    /// Sets the tokens that follow from a cursor's being at this node.
    fn mark(&mut self, node: Node, run: &mut Run) {
        let slot = &self.grammar.slots[usize::from(node.slot)];
        let mut set = |field, token: fn(Token, usize) -> Token| {
            let column = run.column(field);
            for &Cursor { at, row } in &self.cursors {
                column[usize::from(row)] = token(column[usize::from(row)], at as usize);
            }
        };
        match node.stage {
            // Of a repeated key the last value counts, with all that it lacks.
            Stage::Value if slot.is_opaque => {
                (slot.inner_fields.iter()).for_each(|&field| set(field, |_, _| Token::ABSENT));
            }
            Stage::Value => {
                (slot.inner_fields.iter()).for_each(|&field| set(field, |_, _| Token::NULL));
            }
            _ if slot.field == FieldId::UNREAD => {}
            Stage::Opening => set(slot.field, |_, at| Token::new(Kind::Nested, at, at)),
            Stage::Closed => set(slot.field, |opened, at| {
                Token::new(Kind::Nested, opened.start(), at)
            }),
        }
    }

    /// Finds each one's literal by its hash. Returns the last one's, and how many have that.
    fn send_strays(
        &mut self,
        node: Node,
        run: &Run,
        text: &str,
        fields: &mut FieldNames,
    ) -> (LiteralId, usize) {
        let (context, bytes) = (self.grammar.context(node), text.as_bytes());
        let (strays, grammar, ids) = (
            &self.strays[..],
            &self.grammar,
            &mut self.literal_ids[..self.strays.len()],
        );
        let found = &mut *ids;
        vectorized(
            #[inline(always)]
            move |vectors| {
                for (cursor, id) in strays.iter().zip(&mut *found) {
                    *id =
                        grammar.recall(vectors, context, whole_block_at(bytes, cursor.at as usize));
                }
                for (cursor, id) in strays.iter().zip(found) {
                    let is_it = grammar.is_at(vectors, *id, context, bytes, cursor.at as usize);
                    *id = std::hint::select_unpredictable(is_it, *id, Grammar::NO_LITERAL);
                }
            },
        );
        for (&Cursor { at, row }, id) in strays.iter().zip(&mut *ids) {
            if *id == Grammar::NO_LITERAL {
                let scanner = Scanner::of_message(
                    text,
                    at as usize..run.ranges[usize::from(row)].end as usize,
                );
                let Some(learned) = self.grammar.learn(node, scanner, fields) else {
                    continue;
                };
                *id = learned;
            }
            let Literal { length, target, .. } = self.grammar.literals[usize::from(*id)];
            self.queue.waiting_at(target, &self.grammar).push(Cursor {
                at: at + u32::from(length),
                row,
            });
        }
        let last = ids.last().copied().unwrap_or(Grammar::NO_LITERAL);
        (last, ids.iter().filter(|id| **id == last).count())
    }
}

/// One loop over the values at a node. It has no branch and no call, so the processor works on many at once.
struct Values<'a> {
    bytes: &'a [u8],
    cursors: &'a [Cursor],
    lengths: &'a mut [u8; RUN_ROWS],
}

impl Values<'_> {
    #[inline(always)]
    #[expect(
        clippy::redundant_closure,
        reason = "a function that is passed by name is not inlined"
    )]
    fn check(self, family: Family, store: impl FnMut(u8, Token)) {
        match family {
            Family::Flags => self.check_with(
                #[inline(always)]
                |_, it| scalars::flag(it),
                store,
            ),
            Family::Integers => self.check_with(
                #[inline(always)]
                |vectors, it| scalars::number::<false>(vectors, it),
                store,
            ),
            Family::Decimals => self.check_with(
                #[inline(always)]
                |vectors, it| scalars::number::<true>(vectors, it),
                store,
            ),
            Family::ShortTexts => self.check_with(
                #[inline(always)]
                |vectors, it| scalars::short_text(vectors, it),
                store,
            ),
            Family::LongTexts => self.check_with(
                #[inline(always)]
                |vectors, it| scalars::long_text(vectors, it),
                store,
            ),
        }
    }

    #[inline(always)]
    fn check_with(
        self,
        scalar: impl Fn(Vectors, &Window) -> Scalar,
        mut store: impl FnMut(u8, Token),
    ) {
        let Self {
            bytes,
            cursors,
            lengths,
        } = self;
        vectorized(
            #[inline(always)]
            move |vectors| {
                for (&Cursor { at, row }, length) in cursors.iter().zip(lengths) {
                    let at = at as usize;
                    let window = bytes
                        .get(at..at + size_of::<Window>())
                        .and_then(<[u8]>::first_chunk);
                    let Some(window) = window else {
                        std::hint::cold_path();
                        *length = 0;
                        continue;
                    };
                    let found = scalar(vectors, window);
                    *length = found.length;
                    store(row, found.token.moved_by(at));
                }
            },
        );
    }
}

/// The indices of the zeros among the first bytes, from the last to the first.
fn zeros(bytes: &[u8; RUN_ROWS], count: usize) -> impl Iterator<Item = usize> + use<> {
    let mut found = [0; RUN_ROWS / WIDTH];
    let mut blocks = count.div_ceil(WIDTH);
    for (index, block) in bytes.as_chunks().0.iter().enumerate().take(blocks) {
        let past_the_count = u32::MAX.unbounded_shl((count - index * WIDTH) as u32);
        found[index] = Vectors::PORTABLE.find(block, 0) & !past_the_count;
    }
    std::iter::from_fn(move || {
        loop {
            let block = blocks.checked_sub(1)?;
            if let Some(bit) = found[block].checked_ilog2() {
                found[block] ^= 1 << bit;
                return Some(block * WIDTH + bit as usize);
            }
            blocks = block;
        }
    })
}
