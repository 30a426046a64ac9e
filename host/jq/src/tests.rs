use super::*;

const RECORD: &str = r#"{"id": 18446744073709551615, "price": 2.50, "qty": 4, "huge": 1000000000000, "name": "Ann \"[\" Lee",
    "lines": [{"sku": "saw", "qty": 1}, {"sku": null, "qty": 12}], "inner": "{\"a\": [1]}"}"#;

fn run_on(record: &str, program: &str) -> Result<String, String> {
    let value = Program::new(program)?.run(&Record::parse(record.as_bytes())?)?;
    Ok(value.cell().to_json())
}

#[test]
fn programs_give_what_jq_gives() {
    for (program, expected) in [
        (".price * .qty", "10"),
        (".qty / 8", "0.5"),
        (".id", "18446744073709551615"),
        (".lines[].qty", "1"),
        (".lines[] | select(.qty > 20)", "null"),
        (".lines | map(.sku) | join(\"+\")", "\"saw+\""),
        (
            "{name: .name[:3], n: [.lines[].qty] | add}",
            r#"{"name":"Ann","n":13}"#,
        ),
        (".inner | fromjson | .a[0]", "1"),
        (
            ".name | capture(\"(?<first>\\\\w+)\").first | ascii_upcase",
            "\"ANN\"",
        ),
        (
            ".lines[].qty *= 2 | del(.lines[0]) | .lines[0].qty += 1 | .lines[0].qty",
            "25",
        ),
        ("[range(3), range(5; 1; -2), range(0; 1; 0)]", "[0,1,2,5,3]"),
        ("\"\\(.qty)x\" * 2", "\"4x4x\""),
        ("[range(20000) | tostring] | join(\",\") | length", "108889"),
        ("[limit(3; repeat(1))] | length", "3"),
        ("1714979289 | todate", "\"2024-05-06T07:08:09Z\""),
    ] {
        assert_eq!(
            run_on(RECORD, program).as_deref(),
            Ok(expected),
            "{program}"
        );
    }
}

#[test]
fn a_run_that_would_not_end_or_not_fit_fails_and_says_why() {
    let deep = format!("{{\"inner\": \"{}\"}}", "[".repeat(100_000));
    assert!(
        run_on(&deep, ".inner | fromjson")
            .unwrap_err()
            .contains("128 deep")
    );
    for (program, expected) in [
        ("def f: f; f", "steps"),
        ("try (def f: f; f) catch 1", "steps"),
        ("def f: 1 + f; f", "recurses"),
        ("[repeat(1)]", "steps"),
        ("[range(.huge)]", "steps"),
        ("last(range(.huge))", "steps"),
        (".name * .huge", "steps"),
        (".name *= .huge", "steps"),
        ("reduce range(99) as $_ (\"x\"; . + .)", "steps"),
        ("reduce range(99) as $_ (\"x\"; [., .] | add)", "steps"),
        ("reduce range(99) as $_ (\"x\"; \"\\(.)\\(.)\")", "steps"),
        ("reduce range(99) as $_ (\"x\"; tojson)", "steps"),
        ("reduce range(99) as $_ (1; [., .]) | tojson", "steps"),
        ("reduce range(99) as $_ (3; . * .)", "bits"),
        ("reduce range(99999) as $_ (1; [.])", "128 deep"),
        ("reduce range(99999) as $_ ({}; .a = .)", "128 deep"),
        (".qty / 0", "division by zero"),
        (".name + 1", "cannot calculate"),
    ] {
        let problem = run_on(RECORD, program).unwrap_err();
        assert!(problem.contains(expected), "{program}: {problem}");
    }
}

#[test]
fn a_wrong_program_is_refused_with_the_place() {
    for (program, expected) in [
        (".a | | .b", "at: | .b"),
        ("map(.a", "at the program's end"),
        ("", "at the program's end"),
        ("env.HOME", "no function env/0"),
        ("$ENV", "no variable $ENV"),
        ("halt", "no function halt/0"),
        ("input", "no function input/0"),
        (&"[".repeat(4096), "at the program's end"),
    ] {
        let problem = Program::new(program).unwrap_err();
        assert!(problem.contains(expected), "{program}: {problem}");
    }
}
