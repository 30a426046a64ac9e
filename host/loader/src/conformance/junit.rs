//! The report as JUnit XML, which CI servers show.

use super::{Outcome, Verdict};

/// One suite, with a case for each check.
pub fn junit(suite: &str, seed: u64, outcomes: &[Outcome]) -> String {
    let count = |verdict| outcomes.iter().filter(|it| it.verdict == verdict).count();
    let (failures, skipped) = (count(Verdict::Fail), count(Verdict::Skip));
    let (suite, tests) = (escaped(suite), outcomes.len());
    let seconds: f64 = outcomes.iter().map(|outcome| outcome.seconds).sum();
    let cases: String = outcomes.iter().map(|it| case(&suite, it)).collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{suite}" tests="{tests}" failures="{failures}" errors="0" skipped="{skipped}" time="{seconds:.3}">
    <properties><property name="seed" value="{seed}"/></properties>
{cases}  </testsuite>
</testsuites>
"#
    )
}

fn case(suite: &str, outcome: &Outcome) -> String {
    let [claim, detail, remedy] = [outcome.claim, &outcome.detail, outcome.remedy].map(escaped);
    let body = match outcome.verdict {
        Verdict::Pass => String::new(),
        Verdict::Skip => format!(r#"<skipped message="{detail}"/>"#),
        Verdict::Fail => format!(
            r#"<failure message="{detail}">expected: {claim}&#10;found: {detail}&#10;remedy: {remedy}</failure>"#
        ),
    };
    format!(
        "    <testcase classname=\"{suite}\" name=\"{}\" time=\"{:.3}\">{body}</testcase>\n",
        outcome.check, outcome.seconds
    )
}

/// For an attribute or an element.
fn escaped(text: &str) -> String {
    let escape = |character| match character {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '"' => "&quot;".into(),
        // In an attribute, a parser would make spaces of them.
        '\t' | '\n' | '\r' => format!("&#{};", u32::from(character)),
        // XML cannot hold these, even as references.
        '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => character.escape_unicode().to_string(),
        other => other.to_string(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
#[test]
fn markup_and_control_characters_are_escaped() {
    assert_eq!(
        escaped("<a b=\"é\">&\n\0\u{ffff}]]>"),
        r"&lt;a b=&quot;é&quot;&gt;&amp;&#10;\u{0}\u{ffff}]]&gt;"
    );
}
