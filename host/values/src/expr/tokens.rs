//! Cuts an expression into tokens.

use crate::value::{Value, unescape};

const SYMBOLS: [&str; 21] = [
    "->", "<=", ">=", "==", "!=", "&&", "||", "<", ">", "+", "-", "*", "/", "%", "^", "!", "(",
    ")", "[", "]", ",",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Constant(Value<'static>),
    Name(String),
    /// In double quotes, so it is never a function.
    QuotedName(String),
    Symbol(&'static str),
}

/// Each with the offset at which it starts.
pub fn tokens(text: &str) -> Result<Vec<(usize, Token)>, String> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$';
        let (token, length) = match first {
            '\'' | '"' => {
                let (content, length) = quoted(rest, first)
                    .ok_or_else(|| format!("the quote in {rest} is not closed"))?;
                (
                    if first == '"' {
                        Token::QuotedName(content)
                    } else {
                        Token::Constant(Value::Text(content.into()))
                    },
                    length,
                )
            }
            '0'..='9' => number(rest)?,
            _ if is_in_name(first) => {
                let word = rest.split(|c| !is_in_name(c)).next().unwrap_or_default();
                let token = match word {
                    "null" => Token::Constant(Value::Null),
                    "NaN" => Token::Constant(Value::Double(f64::NAN)),
                    "Infinity" => Token::Constant(Value::Double(f64::INFINITY)),
                    _ => Token::Name(word.into()),
                };
                (token, word.len())
            }
            _ => match SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
                Some(symbol) => (Token::Symbol(symbol), symbol.len()),
                None if first == '=' => return Err("a single = compares nothing; write ==".into()),
                None => {
                    return Err(format!(
                        "{first} has no meaning here; a field with such a name goes in double quotes"
                    ));
                }
            },
        };
        tokens.push((text.len() - rest.len(), token));
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

fn quoted(text: &str, quote: char) -> Option<(String, usize)> {
    let mut is_escaped = false;
    let (end, _) = text.char_indices().skip(1).find(|&(_, character)| {
        let is_end = character == quote && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_end
    })?;
    let mut content = String::new();
    unescape(&text[1..end], &mut content);
    Some((content, end + 1))
}

fn number(text: &str) -> Result<(Token, usize), String> {
    let digits_from =
        |start: usize| start + text[start..].bytes().take_while(u8::is_ascii_digit).count();
    let whole = digits_from(0);
    let mut end = if text[whole..].starts_with('.') {
        digits_from(whole + 1)
    } else {
        whole
    };
    if text[end..].starts_with(['e', 'E']) {
        end = digits_from(end + 1 + usize::from(text[end + 1..].starts_with(['+', '-'])));
    }
    let numeral = &text[..end];
    let value = if end == whole {
        numeral
            .parse()
            .map(Value::Long)
            .unwrap_or(Value::Huge(numeral.to_owned().into()))
    } else {
        Value::Double(
            numeral
                .parse()
                .map_err(|_| format!("{numeral} is not a number"))?,
        )
    };
    Ok((Token::Constant(value), end))
}
