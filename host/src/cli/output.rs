//! Standard output.

use std::io::{ErrorKind, Write};

use hydrant_base::error::{FailedAt, Result};
use hydrant_base::text::{is_control, printable, shell_quoted};
use serde::Serialize;

/// Prints lines for people.
pub fn print(text: &str) -> Result<()> {
    write(&printable_lines(text))
}

/// Prints one line for programs.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    write_json(&serde_json::to_string(value).failed_at("cannot encode the result")?)
}

/// Also escapes the controls that JSON allows as they are.
pub fn write_json(json: &str) -> Result<()> {
    let mut safe = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        match character {
            '\u{7f}'.. if is_control(character) => {
                safe += &format!("\\u{:04x}", u32::from(character))
            }
            _ => safe.push(character),
        }
    }
    write(&(safe + "\n"))
}

pub fn printable_lines(text: &str) -> String {
    text.split_terminator('\n')
        .map(|line| printable(line) + "\n")
        .collect()
}

/// Rows of cells as lines of aligned columns, each indented.
pub fn aligned(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|row| row.iter().map(|cell| printable(cell)).collect())
        .collect();
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| Some(row.get(column)?.chars().count()))
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: String = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("  {cell}{}", " ".repeat(width - cell.chars().count())))
            .collect();
        cells.trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// A command of this program that can be pasted into a shell.
pub fn command_line(arguments: &[&str]) -> String {
    let program = std::env::args_os().next().unwrap_or_default();
    let program = program.to_string_lossy();
    let words = std::iter::once(&*program).chain(arguments.iter().copied());
    words.map(shell_quoted).collect::<Vec<_>>().join(" ")
}

pub fn write(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        // As under `| head`: the reader has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        outcome => outcome.failed_at("cannot write to standard output"),
    }
}
