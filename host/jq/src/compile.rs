//! Compiles a program against jq's functions, less those that reach outside the record.

use hydrant_base::text::excerpt;
use jaq_core::compile::Undefined;
use jaq_core::load::parse::{Def, Parser, Term};
use jaq_core::load::{self, Arena, File, Lexer, Loader};
use jaq_core::native::{Fun, bome, run, v};
use jaq_core::{Compiler, Error, Exn, Filter, RunPtr};
use jaq_json::Val;

use crate::meter::Metered;
use crate::weigh::{self, MULTIPLY, WEIGHED};

/// Real programs are a line or two.
const MAX_PROGRAM_BYTES: usize = 4096;
/// The parser and the compiler recurse, at worst once for each byte.
const COMPILER_STACK_BYTES: usize = 256 << 20;
const MAIN: &str = "_main";

/// They would put the host's secrets into a table, write to its log or end it.
const LEFT_OUT: [&str; 7] = [
    "env",
    "halt",
    "halt_error",
    "debug",
    "debug_empty",
    "stderr",
    "stderr_empty",
];

/// These come before all others.
const OWN_DEFINITIONS: &str = "def _multiply_at(path; $by): path |= _multiply(.; $by);";
/// These take the place of `jaq`'s, to mean what they do in jq.
const CORRECTIONS: &str = r#"
    def _join($separator): join($separator);
    def join($separator): [.[] | if . == null then "" end] | _join($separator);
"#;

pub fn compile(text: &str) -> Result<Filter<Metered>, String> {
    if text.len() > MAX_PROGRAM_BYTES {
        return Err("a jq program is limited to 4,096 bytes".into());
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(COMPILER_STACK_BYTES);
        let compiling = thread.spawn_scoped(scope, || link(parse(text)?));
        let outcome = compiling.map_err(|error| error.to_string())?.join();
        outcome.unwrap_or_else(|bug| std::panic::resume_unwind(bug))
    })
}

fn parse(text: &str) -> Result<Term<&str>, String> {
    let expected = |what: &str, at: &str| match text.get(load::span(text, at).start..) {
        Some("") | None => format!("jq expects {what} at the program's end"),
        Some(rest) => format!("jq expects {what} at: {}", excerpt(rest)),
    };
    let tokens =
        (Lexer::new(text).lex()).map_err(|errors| expected(errors[0].0.as_str(), errors[0].1))?;
    Parser::new(&tokens).parse(Parser::term).map_err(|errors| {
        let (what, token) = &errors[0];
        expected(what.as_str(), token.map_or(&text[text.len()..], |it| it.0))
    })
}

fn link(body: Term<&str>) -> Result<Filter<Metered>, String> {
    let own = |text| load::parse(text, |parser| parser.defs()).unwrap_or_default();
    let mut definitions: Vec<Def<&str>> = (own(OWN_DEFINITIONS).into_iter())
        .chain(jaq_core::defs())
        .chain(jaq_std::defs())
        .chain(jaq_json::defs())
        .chain(own(CORRECTIONS))
        .filter(|definition| !LEFT_OUT.contains(&definition.name))
        .collect();
    definitions.push(Def {
        name: MAIN,
        args: Vec::new(),
        body,
    });
    for definition in &mut definitions {
        weigh::rewrite(&mut definition.body);
    }
    let (arena, main) = (
        Arena::default(),
        File {
            code: MAIN,
            path: (),
        },
    );
    let modules =
        (Loader::new(definitions).load(&arena, main)).map_err(|errors| format!("{errors:?}"))?;
    let compiled = Compiler::default().with_funs(functions()).compile(modules);
    compiled.map_err(|errors| {
        let missing = errors
            .iter()
            .flat_map(|(_, missing)| missing)
            .map(|missing| match missing {
                (name, Undefined::Filter(arity)) => format!("function {name}/{arity}"),
                (name, other) => format!("{} {name}", other.as_str()),
            });
        format!("Hydrant's jq has no {}", Vec::from_iter(missing).join(", "))
    })
}

fn functions() -> impl Iterator<Item = Fun<Metered>> {
    let own = metered_functions().map(run::<Metered>);
    let replaced = own.each_ref().map(|(name, ..)| *name);
    let others = jaq_core::funs()
        .chain(jaq_std::funs())
        .chain(jaq_json::funs());
    let others =
        others.filter(move |(name, ..)| !LEFT_OUT.contains(name) && !replaced.contains(name));
    own.into_iter().chain(others)
}

/// Those whose work does not show as steps of the program.
fn metered_functions() -> [jaq_core::native::Filter<RunPtr<Metered>>; 4] {
    [
        (WEIGHED, v(0), |(context, value)| {
            context.data().weigh(&value);
            bome(Ok(value))
        }),
        (MULTIPLY, v(2), |(mut context, _)| {
            let (right, left) = (context.pop_var(), context.pop_var());
            let meter = context.data();
            if let (Val::TStr(text) | Val::BStr(text), Val::Num(times))
            | (Val::Num(times), Val::TStr(text) | Val::BStr(text)) = (&left, &right)
            {
                let times = times.as_isize().unwrap_or(isize::MAX).max(0);
                meter.spend_on_bytes(text.len().saturating_mul(times as usize));
            }
            bome((left * right).inspect(|product| meter.weigh(product)))
        }),
        ("range", v(3), |(mut context, _)| {
            let (step, end, start) = (context.pop_var(), context.pop_var(), context.pop_var());
            let meter = *context.data();
            if ![&start, &end, &step]
                .iter()
                .all(|it| matches!(it, Val::Num(_)))
            {
                return bome(Err(Error::str("range takes numbers")));
            }
            let direction = Val::from(0_isize).cmp(&step);
            let numbers =
                std::iter::successors(Some(start), move |last| (last.clone() + step.clone()).ok());
            let numbers = numbers
                .take_while(move |number| direction.is_ne() && number.cmp(&end) == direction);
            Box::new(
                numbers
                    .inspect(|_| meter.spend(1))
                    .map(Ok::<_, Exn<'_, Val>>),
            )
        }),
        ("fromjson", v(0), |(context, value)| {
            context.data().weigh(&value);
            bome(match &value {
                Val::TStr(text) => crate::json::parse(text).map_err(Error::str),
                _ => Err(Error::typ(value, "string")),
            })
        }),
    ]
}
