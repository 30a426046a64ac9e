//! Tokens into a tree, by Druid's order of operators.

use std::iter::Peekable;

use hydrant_base::text::excerpt;

use super::operators::Operator;
use super::tokens::{Token, tokens};
use super::{Applier, Expression, Node, functions};
use crate::lookup::Lookups;
use crate::value::Value;

/// Of the tree, so a chain of operators counts too. It keeps evaluation well within a thread's stack.
const MAX_DEPTH: usize = 200;

/// From the loosest to the tightest. `&&` and `||` are equals.
const LEVELS: [&[&str]; 4] = [
    &["&&", "||"],
    &["<", "<=", ">", ">=", "==", "!="],
    &["+", "-"],
    &["*", "/", "%"],
];
/// With the arguments of an example.
pub(super) const APPLIERS: [(&str, &str, Applier); 5] = [
    ("map", "(x) -> x * 2, [1, 2]", Applier::Map),
    ("filter", "(x) -> x > 1, [1, 2, 3]", Applier::Filter),
    ("any", "(x) -> x > 2, [1, 2, 3]", Applier::Any),
    ("all", "(x) -> x > 2, [1, 2, 3]", Applier::All),
    ("fold", "(x, sum) -> sum + x, [1, 2, 3], 0", Applier::Fold),
];

struct Parser<'a> {
    text: &'a str,
    lookups: &'a Lookups,
    tokens: Peekable<std::vec::IntoIter<(usize, Token)>>,
    names: Vec<String>,
    /// Indices of those that a function of lists or of JSON is given.
    taken_whole: Vec<usize>,
    parameters: Vec<String>,
    mixes_logic: bool,
    depth: usize,
}

type Parsed<T = Node> = Result<T, String>;

/// With `mapped`, it is computed for each value of that field, and gives a list.
pub fn parse(text: &str, lookups: &Lookups, mapped: Option<&str>) -> Parsed<Expression> {
    let mut parser = Parser {
        text,
        lookups,
        tokens: tokens(text)?.into_iter().peekable(),
        names: Vec::new(),
        taken_whole: Vec::new(),
        parameters: Vec::from_iter(mapped.map(String::from)),
        mixes_logic: false,
        depth: 0,
    };
    let mut root = parser.expression()?;
    if let Some(name) = parser.parameters.pop() {
        let values = Node::Coalesce(vec![
            parser.variable(name),
            Node::Constant(Value::List(vec![Value::Null])),
        ]);
        root = Node::Apply(Applier::Map, root.into(), vec![values]);
    }
    match parser.tokens.peek() {
        None => Ok(Expression {
            text: text.into(),
            names: parser.names,
            taken_whole: parser.taken_whole,
            mixes_logic: parser.mixes_logic,
            root,
            lookups: lookups.clone(),
        }),
        Some(_) => Err(parser.expected("an operator")),
    }
}

impl Parser<'_> {
    fn expression(&mut self) -> Parsed {
        self.level(0)
    }

    fn level(&mut self, level: usize) -> Parsed {
        let Some(symbols) = LEVELS.get(level) else {
            return self.power();
        };
        let (depth, mut left, mut has_or) = (self.depth, self.level(level + 1)?, false);
        while let Some(&symbol) = symbols.iter().find(|symbol| self.take(symbol)) {
            self.descend()?;
            let operands = Box::new([left, self.level(level + 1)?]);
            has_or |= symbol == "||";
            self.mixes_logic |= has_or && symbol == "&&";
            left = match Operator::named(symbol) {
                Some(operator) => Node::Binary(operator, operands),
                None if symbol == "&&" => Node::And(operands),
                None => Node::Or(operands),
            };
        }
        self.depth = depth;
        Ok(left)
    }

    fn power(&mut self) -> Parsed {
        self.descend()?;
        let base = self.unary()?;
        let node = if self.take("^") {
            Node::Binary(Operator::Power, Box::new([base, self.power()?]))
        } else {
            base
        };
        self.depth -= 1;
        Ok(node)
    }

    fn unary(&mut self) -> Parsed {
        let Some(symbol) = ["-", "!"].into_iter().find(|symbol| self.take(symbol)) else {
            return self.primary();
        };
        self.descend()?;
        let operand = self.unary()?;
        self.depth -= 1;
        Ok(match (symbol, operand) {
            ("!", operand) => Node::Not(Box::new(operand)),
            (_, Node::Constant(Value::Long(number))) => {
                Node::Constant(Value::Long(number.wrapping_neg()))
            }
            (_, Node::Constant(Value::Double(number))) => Node::Constant(Value::Double(-number)),
            (_, Node::Constant(Value::Huge(digits)))
                if let Ok(number) = format!("-{digits}").parse() =>
            {
                Node::Constant(Value::Long(number))
            }
            (_, operand) => Node::Negative(Box::new(operand)),
        })
    }

    fn primary(&mut self) -> Parsed {
        if self.take("(") {
            let inner = self.expression()?;
            return self.require(")").map(|()| inner);
        }
        if self.take("[") {
            return functions::call("array", self.list("]")?, self.lookups);
        }
        if self.take("<") {
            return self.typed_array();
        }
        match self
            .tokens
            .next_if(|(_, token)| !matches!(token, Token::Symbol(_)))
        {
            Some((_, Token::Constant(value))) => Ok(Node::Constant(value)),
            Some((_, Token::Name(name))) if self.take("(") => self.call(&name.to_lowercase()),
            Some((_, Token::Name(name))) if name == "ARRAY" && self.take("<") => self.typed_array(),
            Some((_, Token::Name(name) | Token::QuotedName(name))) => Ok(self.variable(name)),
            _ => Err(self.expected("a value")),
        }
    }

    /// What follows the `<` of `<LONG>[1, 2]`.
    fn typed_array(&mut self) -> Parsed {
        let item_type = self.name()?;
        self.require(">").and_then(|()| self.require("["))?;
        let array = functions::call("array", self.list("]")?, self.lookups)?;
        functions::call(
            "cast",
            vec![
                array,
                Node::Constant(Value::Text(format!("ARRAY<{item_type}>").into())),
            ],
            self.lookups,
        )
    }

    fn variable(&mut self, name: String) -> Node {
        if let Some(index) = self
            .parameters
            .iter()
            .rposition(|parameter| *parameter == name)
        {
            return Node::Parameter(index);
        }
        Node::Field(
            self.names
                .iter()
                .position(|known| *known == name)
                .unwrap_or_else(|| {
                    self.names.push(name);
                    self.names.len() - 1
                }),
        )
    }

    fn call(&mut self, name: &str) -> Parsed {
        let Some((_, example, applier)) = APPLIERS.into_iter().find(|(known, ..)| *known == name)
        else {
            let arguments = self.list(")")?;
            if name.contains("array") || name.contains("json") {
                self.note_taken_whole(&arguments);
            }
            return functions::call(name, arguments, self.lookups);
        };
        let (outer, count) = (
            self.parameters.len(),
            if applier == Applier::Fold { 2 } else { 1 },
        );
        let is_bracketed = self.take("(");
        for index in 0..count {
            if index > 0 {
                self.require(",")?;
            }
            let parameter = self.name()?;
            self.parameters.push(parameter);
        }
        if is_bracketed {
            self.require(")")?;
        }
        self.require("->")?;
        let body = self.expression()?;
        self.parameters.truncate(outer);
        self.require(",")?;
        let arguments = self.list(")")?;
        self.note_taken_whole(&arguments);
        if arguments.len() == count {
            Ok(Node::Apply(applier, Box::new(body), arguments))
        } else {
            Err(format!(
                "{name} takes a lambda and {count} more; an example is {name}({example})"
            ))
        }
    }

    fn note_taken_whole(&mut self, arguments: &[Node]) {
        for argument in arguments {
            if let Node::Field(index) = argument {
                self.taken_whole.push(*index);
            }
        }
    }

    fn list(&mut self, end: &'static str) -> Parsed<Vec<Node>> {
        let mut items = Vec::new();
        while !self.take(end) {
            if !items.is_empty() && !self.take(",") {
                return Err(self.expected(&format!("a comma or {end}")));
            }
            items.push(self.expression()?);
        }
        Ok(items)
    }

    fn name(&mut self) -> Parsed<String> {
        match self
            .tokens
            .next_if(|(_, token)| matches!(token, Token::Name(_)))
        {
            Some((_, Token::Name(name))) => Ok(name),
            _ => Err(self.expected("a name")),
        }
    }

    fn take(&mut self, symbol: &'static str) -> bool {
        self.tokens
            .next_if(|(_, token)| *token == Token::Symbol(symbol))
            .is_some()
    }

    fn require(&mut self, symbol: &'static str) -> Parsed<()> {
        if self.take(symbol) {
            Ok(())
        } else {
            Err(self.expected(symbol))
        }
    }

    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            Err(format!(
                "it is nested or chained more than {MAX_DEPTH} deep"
            ))
        } else {
            Ok(())
        }
    }

    fn expected(&mut self, what: &str) -> String {
        match self.tokens.peek() {
            Some((at, _)) => format!("{what} is expected at: {}", excerpt(&self.text[*at..])),
            None => format!("{what} is expected at its end"),
        }
    }
}
