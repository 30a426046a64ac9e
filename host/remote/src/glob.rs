//! Patterns for paths. `*` and `?` stay within a folder, `**` does not, and `[a-z]`, `[!a]` and `{a,b}` are choices.

use regex::Regex;

const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

/// As Java's, which `objectGlob` follows. It must match the whole path.
pub fn compile(glob: &str) -> Result<Regex, String> {
    finish(&translate(glob), glob)
}

/// One of Hadoop's input paths: a file, a folder that stands for the files in it, or a pattern for either.
pub struct HadoopPath {
    /// What all its files' paths start with.
    pub prefix: String,
    pattern: Regex,
}

impl HadoopPath {
    pub fn new(path: &str) -> Result<Self, String> {
        let path = path.trim_end_matches('/');
        let separator = if path.is_empty() { "" } else { "/" };
        Ok(Self {
            prefix: path[..path.find(SPECIAL).unwrap_or(path.len())].into(),
            pattern: finish(&format!("{}({separator}[^/]+)?", translate(path)), path)?,
        })
    }

    /// As in Hadoop, names like `_SUCCESS` and `.part-0.crc` are no input, unless the path spells them out.
    pub fn includes(&self, path: &str) -> bool {
        let found = path
            .get(self.prefix.rfind('/').map_or(0, |at| at + 1)..)
            .unwrap_or_default();
        let is_hidden = found.split('/').any(|name| name.starts_with(['_', '.']));
        self.pattern.is_match(path) && (!is_hidden || path == self.prefix)
    }
}

fn finish(translated: &str, glob: &str) -> Result<Regex, String> {
    Regex::new(&format!("(?s)^(?:{translated})$"))
        .map_err(|_| format!("the pattern {glob} has a bracket that is not closed, or is too long"))
}

fn translate(glob: &str) -> String {
    let (mut regex, mut characters) = (String::new(), glob.chars().peekable());
    let (mut depth, mut is_in_class) = (0, false);
    while let Some(character) = characters.next() {
        let plain = |character: char| regex::escape(&character.to_string());
        let part = match character {
            '\\' => characters.next().map(plain).unwrap_or_default(),
            ']' | '-' if is_in_class => character.into(),
            _ if is_in_class => plain(character),
            '[' if characters.next_if(|it| matches!(it, '!' | '^')).is_some() => "[^/".into(),
            '*' if characters.next_if_eq(&'*').is_some() => ".*".into(),
            '*' => "[^/]*".into(),
            '?' => "[^/]".into(),
            '[' => "[".into(),
            '{' => "(?:".into(),
            ',' if depth > 0 => "|".into(),
            '}' if depth > 0 => ")".into(),
            _ => plain(character),
        };
        match character {
            '[' | ']' => is_in_class = character == '[',
            '{' if !is_in_class => depth += 1,
            '}' if !is_in_class && depth > 0 => depth -= 1,
            _ => {}
        }
        regex += &part;
    }
    regex
}

#[cfg(test)]
#[test]
fn patterns_match_as_javas_and_hadoops_do() {
    for (glob, path, expected) in [
        ("**.json", "a/b.json", true),
        ("*.json", "a/b.json", false),
        ("a/?.json", "a/bxjson", false),
        ("{a,b/c}/[0-4][!x]+,", "b/c/3y+,", true),
        ("[!x]", "/", false),
        ("\\*", "a", false),
    ] {
        assert_eq!(compile(glob).unwrap().is_match(path), expected, "{glob}");
    }
    assert!(compile("{a").is_err() && compile("[a").is_err());
    let files = [
        "d/1/part-0",
        "d/1/_SUCCESS",
        "d/1/.part-0.crc",
        "d/10/part-0",
        "d/2/part-0",
        "d/_temporary/part-0",
    ];
    for (path, expected) in [
        ("d/1/", &[0][..]),
        ("d/{1,2}", &[0, 4]),
        ("d/*/part-*", &[0, 3, 4]),
        ("d/1/_SUCCESS", &[1]),
        ("d", &[]),
    ] {
        let path = HadoopPath::new(path).unwrap();
        assert_eq!(
            Vec::from_iter((0..files.len()).filter(|it| path.includes(files[*it]))),
            expected
        );
    }
}
