//! Rewrites a program so that each value is weighed where it is built, or put into another.
//!
//! Counting steps alone would not do: forty of them can double a text until it fills the memory.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::ops::Math;
use jaq_core::path::Part;

/// The functions that the rewritten program calls.
pub const WEIGHED: &str = "_weighed";
pub const MULTIPLY: &str = "_multiply";
const MULTIPLY_AT: &str = "_multiply_at";

/// Those that give a longer text than they take.
const ESCAPES: [&str; 5] = [
    "tojson",
    "escape_html",
    "escape_sh",
    "encode_uri",
    "encode_base64",
];

pub fn rewrite(term: &mut Term<&str>) {
    parts_of(term).into_iter().for_each(rewrite);
    match term {
        Term::Arr(Some(_)) | Term::Obj(_) => weigh(term),
        Term::Call(name, _) if ESCAPES.contains(name) => weigh(term),
        Term::Str(..) => parts_of(term).into_iter().for_each(weigh),
        Term::BinOp(left, operator, right) => match operator {
            BinaryOp::Math(Math::Mul) | BinaryOp::UpdateMath(Math::Mul) => {
                let is_update = matches!(operator, BinaryOp::UpdateMath(_));
                let operands = [left, right].map(|it| std::mem::take(&mut **it));
                *term = Term::Call(
                    if is_update { MULTIPLY_AT } else { MULTIPLY },
                    operands.into(),
                );
            }
            // The left side is not, or adding many small values to one would count as their square.
            BinaryOp::Math(Math::Add)
            | BinaryOp::UpdateMath(Math::Add)
            | BinaryOp::Assign
            | BinaryOp::UpdateAlt
            | BinaryOp::Update => weigh(right),
            _ => {}
        },
        _ => {}
    }
}

fn weigh(term: &mut Term<&str>) {
    let call = Term::Call(WEIGHED, Vec::new());
    *term = Term::BinOp(
        std::mem::take(term).into(),
        BinaryOp::Pipe(None),
        call.into(),
    );
}

fn parts_of<'t, 's>(term: &'t mut Term<&'s str>) -> Vec<&'t mut Term<&'s str>> {
    match term {
        Term::Str(_, parts) => (parts.iter_mut())
            .filter_map(|part| match part {
                StrPart::Term(inner) => Some(inner),
                _ => None,
            })
            .collect(),
        Term::Arr(Some(inner)) | Term::Neg(inner) | Term::Label(_, inner) => vec![inner],
        Term::Obj(members) => (members.iter_mut())
            .flat_map(|(key, value)| [key].into_iter().chain(value))
            .collect(),
        Term::BinOp(left, _, right) => vec![left, right],
        Term::Fold(_, first, _, rest) => [&mut **first].into_iter().chain(rest).collect(),
        Term::TryCatch(body, handler) => [&mut **body]
            .into_iter()
            .chain(handler.as_deref_mut())
            .collect(),
        Term::IfThenElse(arms, otherwise) => (arms.iter_mut())
            .flat_map(|(test, result)| [test, result])
            .chain(otherwise.as_deref_mut())
            .collect(),
        Term::Def(definitions, body) => (definitions.iter_mut())
            .map(|definition| &mut definition.body)
            .chain([&mut **body])
            .collect(),
        Term::Call(_, arguments) => arguments.iter_mut().collect(),
        Term::Path(start, path) => {
            let indices = path.0.iter_mut().flat_map(|(part, _)| match part {
                Part::Index(index) => [Some(index), None],
                Part::Range(from, to) => [from.as_mut(), to.as_mut()],
            });
            [&mut **start]
                .into_iter()
                .chain(indices.flatten())
                .collect()
        }
        Term::Id
        | Term::Recurse
        | Term::Num(_)
        | Term::Arr(None)
        | Term::Break(_)
        | Term::Var(_) => Vec::new(),
    }
}
