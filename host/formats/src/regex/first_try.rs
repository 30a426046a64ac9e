//! Matches a line by the one way that a backtracking engine would try first.
//!
//! Each repetition takes all that it can, and nothing is ever given back. If that reaches the end of the line, it is the
//! match that any engine would report, groups and all. Most patterns for logs never need more. If it does not, that says
//! nothing, and the general engine must decide.

use std::ops::Range;

use hydrant_base::vector::{Vectors, WIDTH, block_at, vectorized};
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use crate::run::RUN_ROWS;

/// A class is tested with one comparison for each of its ranges, or of the gaps between them.
const MAX_RANGES: usize = 8;
/// The offset of a group that took no part.
pub const UNSET: u32 = u32::MAX;
/// A step that is never reached.
const FAILED: u32 = u32::MAX;

#[derive(Debug)]
pub struct FirstTry {
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    Byte(u8),
    Bytes(Box<[u8]>),
    /// As many characters of a class as there are, up to the most.
    Repeat {
        class: ByteClass,
        least: usize,
        most: usize,
    },
    /// As few as it takes to reach these bytes.
    Until {
        class: ByteClass,
        least: usize,
        next: Box<[u8]>,
    },
    /// Notes the offset: twice a group's index for its start, and one more for its end.
    Mark(usize),
    /// Goes on at another step, if the branch that follows cannot start with the next byte.
    Branch {
        first_bytes: Box<[bool; 256]>,
        otherwise: usize,
    },
    Jump(usize),
    Start,
    End,
}

#[derive(Debug)]
struct ByteClass {
    ranges: Vec<(u8, u8)>,
    /// All ones if the ranges are those of the class, and zero if they are the gaps.
    inversion: u32,
    /// It has some characters beyond ASCII and lacks others, so a run that meets one has no sure end.
    is_partial: bool,
}

impl FirstTry {
    /// `None` if the pattern has a part that this cannot follow.
    pub fn new(pattern: &str) -> Option<Self> {
        let mut program = Self { steps: Vec::new() };
        program.add(&regex_syntax::parse(pattern).ok()?, None)?;
        Some(program)
    }

    /// `next` is the literal that follows, if one does.
    fn add(&mut self, hir: &Hir, next: Option<&[u8]>) -> Option<()> {
        let step = match hir.kind() {
            HirKind::Empty => return Some(()),
            HirKind::Literal(literal) => match *literal.0 {
                [byte] => Step::Byte(byte),
                _ => Step::Bytes(literal.0.clone()),
            },
            HirKind::Class(_) => Step::Repeat {
                class: ByteClass::new(hir)?,
                least: 1,
                most: 1,
            },
            HirKind::Look(Look::Start) => Step::Start,
            HirKind::Look(Look::End) => Step::End,
            HirKind::Look(_) => return None,
            HirKind::Repetition(repetition) => {
                let least = repetition.min as usize;
                let most = repetition.max.map_or(usize::MAX, |most| most as usize);
                match (ByteClass::new(&repetition.sub), repetition.greedy) {
                    (Some(class), true) => Step::Repeat { class, least, most },
                    (Some(class), false) if most == usize::MAX && least <= 1 => Step::Until {
                        class,
                        least,
                        next: next?.into(),
                    },
                    (None, true) if (least, most) == (0, 1) => {
                        return self.add_branches(&[&repetition.sub, &Hir::empty()], next);
                    }
                    _ => return None,
                }
            }
            HirKind::Capture(group) => {
                self.steps.push(Step::Mark(2 * group.index as usize));
                self.add(&group.sub, next)?;
                Step::Mark(2 * group.index as usize + 1)
            }
            HirKind::Concat(parts) => {
                return parts.iter().enumerate().try_for_each(|(index, part)| {
                    let next = match parts.get(index + 1).map(Hir::kind) {
                        Some(HirKind::Literal(literal)) => Some(&*literal.0),
                        Some(_) => None,
                        None => next,
                    };
                    self.add(part, next)
                });
            }
            HirKind::Alternation(branches) => {
                return self.add_branches(&Vec::from_iter(branches), next);
            }
        };
        self.steps.push(step);
        Some(())
    }

    /// A branch is passed over only if it surely fails, since a later one counts only then.
    fn add_branches(&mut self, branches: &[&Hir], next: Option<&[u8]>) -> Option<()> {
        let (first, rest) = branches.split_first()?;
        if rest.is_empty() {
            return self.add(first, next);
        }
        let branch = self.steps.len();
        self.steps.push(Step::End);
        self.add(first, next)?;
        let jump = self.steps.len();
        self.steps.push(Step::End);
        self.add_branches(rest, next)?;
        self.steps[jump] = Step::Jump(self.steps.len());
        self.steps[branch] = Step::Branch {
            first_bytes: Box::new(first_bytes(first)?),
            otherwise: jump + 1,
        };
        Some(())
    }

    /// Takes each step in all of a run's lines, before the next. `bytes` may go on after them.
    ///
    /// `marks` gets the start and the end of each group. Returns whether each line matched.
    pub fn try_all(
        &self,
        bytes: &[u8],
        lines: &[Range<u32>],
        marks: &mut [[u32; RUN_ROWS]],
    ) -> [bool; RUN_ROWS] {
        let mut tries = Tries {
            lines,
            at: [0; _],
            resume_at: [0; _],
            step: 0,
        };
        for (at, line) in tries.at.iter_mut().zip(lines) {
            *at = line.start;
        }
        for (index, step) in self.steps.iter().enumerate() {
            tries.step = index as u32;
            vectorized(
                #[inline(always)]
                |vectors| step.take(vectors, bytes, &mut tries, marks),
            );
        }
        tries.resume_at.map(|step| step != FAILED)
    }
}

/// Where each line stands.
struct Tries<'a> {
    lines: &'a [Range<u32>],
    at: [u32; RUN_ROWS],
    /// A line takes no step before this one.
    resume_at: [u32; RUN_ROWS],
    step: u32,
}

impl Tries<'_> {
    /// Gives `take` each line that takes this step, as its row and what is left of it, and moves it on or fails it.
    #[inline(always)]
    fn advance(&mut self, mut take: impl FnMut(usize, Range<usize>) -> Option<usize>) {
        let step = self.step;
        let lines = self.lines.iter().zip(&mut self.at).zip(&mut self.resume_at);
        for (row, ((line, at), resume_at)) in lines.enumerate() {
            if *resume_at <= step {
                match take(row, *at as usize..line.end as usize) {
                    Some(end) => *at = end as u32,
                    None => *resume_at = FAILED,
                }
            }
        }
    }

    /// Sends the lines whose rests pass a test on to a later step.
    #[inline(always)]
    fn jump_if(&mut self, target: usize, test: impl Fn(Range<usize>) -> bool) {
        for ((line, at), resume_at) in self.lines.iter().zip(self.at).zip(&mut self.resume_at) {
            if *resume_at <= self.step && test(at as usize..line.end as usize) {
                *resume_at = target as u32;
            }
        }
    }
}

impl Step {
    #[inline(always)]
    fn take(
        &self,
        vectors: Vectors,
        bytes: &[u8],
        tries: &mut Tries<'_>,
        marks: &mut [[u32; RUN_ROWS]],
    ) {
        let lines = tries.lines;
        match self {
            &Self::Byte(byte) => tries.advance(|_, rest| {
                (!rest.is_empty() && bytes[rest.start] == byte).then_some(rest.start + 1)
            }),
            Self::Bytes(literal) => tries.advance(|_, rest| {
                starts_with(&bytes[rest.clone()], literal).then_some(rest.start + literal.len())
            }),
            &Self::Repeat {
                ref class,
                least: least @ ..=1,
                most: usize::MAX,
            } if !class.is_partial => {
                tries.advance(
                    #[inline(always)]
                    |_, rest| {
                        Some(class.end_of_run(vectors, bytes, rest.clone()))
                            .filter(|end| *end >= rest.start + least)
                    },
                );
            }
            Self::Repeat { class, least, most } => tries.advance(
                #[inline(always)]
                |_, rest| {
                    let run_end = class.end_of_run(vectors, bytes, rest.clone());
                    let taken = rest.start..run_end.min(rest.start.saturating_add(*most));
                    // Characters are counted as bytes.
                    let is_sure = bytes[taken.clone()].is_ascii()
                        && !(class.is_partial && run_end < rest.end && !bytes[run_end].is_ascii());
                    (is_sure && taken.len() >= *least).then_some(taken.end)
                },
            ),
            Self::Until { class, least, next } => tries.advance(
                #[inline(always)]
                |_, rest| {
                    let from = (rest.start + least).min(rest.end);
                    let end = memchr::memchr_iter(next[0], &bytes[from..rest.end])
                        .map(|found| from + found)
                        .find(|&found| starts_with(&bytes[found..rest.end], next))?;
                    (class.end_of_run(vectors, bytes, rest.start..end) == end).then_some(end)
                },
            ),
            Self::Mark(mark) => {
                let (step, offsets) = (tries.step, &mut marks[*mark]);
                for ((offset, at), resume_at) in
                    offsets.iter_mut().zip(&tries.at).zip(&tries.resume_at)
                {
                    *offset = if *resume_at <= step { *at } else { UNSET };
                }
            }
            Self::Branch {
                first_bytes,
                otherwise,
            } => tries.jump_if(*otherwise, |rest| {
                rest.is_empty() || !first_bytes[usize::from(bytes[rest.start])]
            }),
            Self::Jump(target) => tries.jump_if(*target, |_| true),
            Self::Start => tries.advance(|row, rest| {
                (rest.start == lines[row].start as usize).then_some(rest.start)
            }),
            Self::End => tries.advance(|_, rest| rest.is_empty().then_some(rest.start)),
        }
    }
}

/// Literals are shorter than a call to `memcmp` is worth.
#[inline(always)]
fn starts_with(text: &[u8], literal: &[u8]) -> bool {
    text.len() >= literal.len() && text.iter().zip(literal).all(|(a, b)| a == b)
}

/// The bytes that a match may start with. `None` if it may be empty, or if that is not quick to see.
fn first_bytes(hir: &Hir) -> Option<[bool; 256]> {
    match hir.kind() {
        HirKind::Literal(literal) => {
            let first = usize::from(*literal.0.first()?);
            Some(std::array::from_fn(|byte| byte == first))
        }
        HirKind::Class(Class::Unicode(class)) => Some(std::array::from_fn(|byte| {
            let has = |range: &regex_syntax::hir::ClassUnicodeRange| {
                (range.start() as usize).min(0x80) <= byte
                    && (byte <= range.end() as usize || !range.end().is_ascii())
            };
            class.iter().any(has)
        })),
        HirKind::Repetition(repetition) if repetition.min > 0 => first_bytes(&repetition.sub),
        HirKind::Capture(group) => first_bytes(&group.sub),
        HirKind::Concat(parts) => first_bytes(parts.first()?),
        _ => None,
    }
}

impl ByteClass {
    /// `None` unless this is one character.
    fn new(hir: &Hir) -> Option<Self> {
        let (has_all, has_any) = match hir.kind() {
            HirKind::Class(Class::Unicode(class)) => {
                let last = class.ranges().last()?;
                let has_all = last.start() <= '\u{80}' && last.end() == char::MAX;
                (has_all, !last.end().is_ascii())
            }
            HirKind::Literal(literal) if literal.0.len() == 1 => (false, false),
            _ => return None,
        };
        let mut members = first_bytes(hir)?;
        members[0x80..].fill(has_all);
        let ranges_of = |wanted: bool| {
            let bytes =
                Vec::from_iter((0..=u8::MAX).filter(|it| members[usize::from(*it)] == wanted));
            let runs = bytes.chunk_by(|a, b| a + 1 == *b);
            Vec::from_iter(runs.map(|run| (run[0], run[run.len() - 1])))
        };
        let (ranges, inversion) = std::cmp::min_by_key(
            (ranges_of(true), u32::MAX),
            (ranges_of(false), 0),
            |(ranges, _)| ranges.len(),
        );
        (ranges.len() <= MAX_RANGES).then_some(Self {
            ranges,
            inversion,
            is_partial: has_any && !has_all,
        })
    }

    /// The first byte that is not of the class, or the end of the range.
    #[inline(always)]
    fn end_of_run(&self, vectors: Vectors, bytes: &[u8], range: Range<usize>) -> usize {
        let mut at = range.start;
        while at < range.end {
            let mut found = 0;
            let block = match bytes.get(at..at + WIDTH).and_then(<[u8]>::first_chunk) {
                Some(block) => block,
                None => &block_at(bytes, at),
            };
            for &(first, last) in &self.ranges {
                found |= vectors.within(block, first, last);
            }
            if found != self.inversion {
                return range
                    .end
                    .min(at + (found ^ self.inversion).trailing_zeros() as usize);
            }
            at += WIDTH;
        }
        range.end
    }
}

#[cfg(test)]
#[test]
fn a_first_try_that_matches_gives_the_groups_of_the_general_engine() {
    let atoms = [
        "a",
        "é",
        " ",
        "ab",
        "[ab]",
        "[^ ]",
        "[^a]",
        ".",
        "[a-zé]",
        "[0-9]",
        "(?:a|b1)",
        "(?:ab|a)",
        "(?: 1)",
        "(?:[0-9]+|é)",
    ];
    let counts = ["", "", "+", "+", "*", "?", "{2}", "{1,3}", "*?", "+?"];
    let (mut random, mut matched) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..1500 {
        let part = |_| {
            let part = [
                random.choice(atoms).unwrap(),
                random.choice(counts).unwrap(),
            ]
            .concat();
            [format!("({part})"), format!("({part})?"), part][random.usize(..3)].clone()
        };
        let pattern = format!("^(?:{})$", String::from_iter((0..3).map(part)));
        let Some(first_try) = FirstTry::new(&pattern) else {
            continue;
        };
        let regex = regex::Regex::new(&pattern).unwrap();
        let (mut text, mut lines) = (String::from("a"), Vec::new());
        for round in 0..200 {
            let (start, letters) = (
                text.len() as u32,
                ["a", "a", "b", " ", "1", "é", "ü", &"a".repeat(40)],
            );
            text.extend((0..round % 7).map(|_| random.choice(letters).unwrap()));
            lines.push(start..text.len() as u32);
        }
        let mut marks = [[UNSET; RUN_ROWS]; 8];
        let outcomes = first_try.try_all(text.as_bytes(), &lines, &mut marks);
        for (row, line) in lines.iter().enumerate().filter(|(row, _)| outcomes[*row]) {
            let groups = regex
                .captures(&text[line.start as usize..line.end as usize])
                .expect(&pattern);
            for (group, [start, end]) in groups.iter().zip(marks.as_chunks().0).skip(1) {
                let in_line = |offsets: &[u32; RUN_ROWS]| (offsets[row] - line.start) as usize;
                let found = (start[row] != UNSET).then(|| in_line(start)..in_line(end));
                assert_eq!(found, group.map(|it| it.range()), "{pattern} {groups:?}");
            }
            matched += 1;
        }
    }
    assert!(matched > 3000, "{matched}");
}
