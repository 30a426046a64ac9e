//! Matches a line by the one way that a backtracking engine would try first.
//!
//! Each repetition takes all that it can, and nothing is ever given back. If that reaches the end of the line, it is the
//! match that any engine would report, groups and all. Most patterns for logs never need more. If it does not, that says
//! nothing, and the general engine must decide.

use std::ops::Range;

use hydrant_base::vector::{Vectors, WIDTH, block_at};
use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// A class is tested with one comparison for each of its ranges, or of the gaps between them.
const MAX_RANGES: usize = 8;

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

    /// Sets the offsets of the groups that took part. `bytes` may go on after the line.
    #[inline(always)]
    pub fn matches(
        &self,
        vectors: Vectors,
        bytes: &[u8],
        line: Range<usize>,
        marks: &mut [usize],
    ) -> bool {
        let (text, mut at, mut index) = (&bytes[..line.end], line.start, 0);
        while let Some(step) = self.steps.get(index) {
            index += 1;
            match step {
                Step::Byte(byte) if text.get(at) == Some(byte) => at += 1,
                Step::Bytes(literal) if starts_with(&text[at..], literal) => at += literal.len(),
                Step::Repeat { class, least, most } => {
                    let end = class.end_of_run(vectors, bytes, at..line.end);
                    let length = (end - at).min(*most);
                    // Characters are counted as bytes.
                    let is_counted = *least > 1 || *most != usize::MAX;
                    if length < *least
                        || (is_counted && !text[at..at + length].is_ascii())
                        || (class.is_partial && text.get(end).is_some_and(|it| !it.is_ascii()))
                    {
                        return false;
                    }
                    at += length;
                }
                Step::Until { class, least, next } => {
                    let from = (at + least).min(line.end);
                    let found = memchr::memchr_iter(next[0], &text[from..])
                        .map(|found| from + found)
                        .find(|&found| starts_with(&text[found..], next));
                    match found {
                        Some(end) if class.end_of_run(vectors, bytes, at..end) == end => at = end,
                        _ => return false,
                    }
                }
                Step::Mark(mark) => marks[*mark] = at,
                Step::Branch {
                    first_bytes,
                    otherwise,
                } => {
                    if !text.get(at).is_some_and(|it| first_bytes[usize::from(*it)]) {
                        index = *otherwise;
                    }
                }
                Step::Jump(target) => index = *target,
                Step::Start if at == line.start => {}
                Step::End if at == line.end => {}
                Step::Byte(_) | Step::Bytes(_) | Step::Start | Step::End => return false,
            }
        }
        true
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
            let (block, mut found) = (block_at(bytes, at), 0);
            for &(first, last) in &self.ranges {
                found |= vectors.within(&block, first, last);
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
        for round in 0..200 {
            let letters = ["a", "a", "b", " ", "1", "é", "ü", &"a".repeat(40)];
            let line = String::from_iter((0..round % 7).map(|_| random.choice(letters).unwrap()));
            let (bytes, mut marks) = (format!("a{line}a1"), [usize::MAX; 8]);
            if first_try.matches(
                Vectors::PORTABLE,
                bytes.as_bytes(),
                1..1 + line.len(),
                &mut marks,
            ) {
                let groups = regex.captures(&line).expect(&pattern);
                for (group, &[start, end]) in groups.iter().zip(marks.as_chunks().0).skip(1) {
                    let found = (start != usize::MAX).then(|| start - 1..end - 1);
                    assert_eq!(found, group.map(|it| it.range()), "{pattern} {line:?}");
                }
                matched += 1;
            }
        }
    }
    assert!(matched > 5000, "{matched}");
}
