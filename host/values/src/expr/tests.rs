//! The expected values are Druid 37's.

use super::Expression;
use crate::columns::{Column, Mixed};
use crate::lookup::{Entries, Lookup, Lookups};
use crate::value::{Value, members};

const RECORD: &str = r#"{"word": "Grüne", "digits": "12", "seven": 7, "half": 0.5, "yes": true, "tags": ["b", "a"],
    "nested": {"list": [3, 4], "name": "x"}, "time": 1714979289000}"#;

/// As JSON, which tells the types apart.
pub(super) fn evaluate(text: &str) -> Result<String, String> {
    let mut countries = Entries::default();
    countries.insert("fr", "France")?;
    countries.insert("7", "Russia")?;
    let lookups = Lookups::from_iter([("countries".into(), Lookup::new(countries).into())]);
    let expression = Expression::new(text, &lookups)?;
    let column = |name: &String| {
        let member = members(RECORD).find(|(key, _)| key == name);
        let value = member.map_or(Value::Null, |(_, json)| Value::of_json(json));
        Column::Mixed(Mixed::of_values(0, vec![value]))
    };
    let columns: Vec<_> = expression.names.iter().map(column).collect();
    let mut computed = expression
        .evaluate(&Vec::from_iter(&columns), &[0])
        .unwrap();
    computed
        .failures
        .remove(&0)
        .map_or(Ok(computed.values[0].cell().to_json()), Err)
}

#[test]
fn rows_together_give_what_each_gives_alone() {
    let mut random = fastrand::Rng::with_seed(2);
    let pool = [
        "0", "1", "-3", "2.5", "null", "\"x\"", "\"4\"", "[1,0]", "[]", "true",
    ];
    let mut column = || {
        let values = (0..200).map(|_| Value::of_json(random.choice(pool).unwrap()));
        Column::Mixed(Mixed::of_values(0, values.collect()))
    };
    let columns = [column(), column()];
    let rows: Vec<u32> = (3..200).filter(|row| row % 7 != 0).collect();
    for text in [
        "if(a == 0, 0, b / a) + -b",
        "a && 6 / a > b || -b",
        "case_simple(a, 0, 1 / b, 1, -b, 'x', nvl(b, 1 / 0), coalesce(a, -b, 7))",
        "fold((item, sum) -> sum + a / item, map((item) -> item * 2, b), 0)",
        "any((item) -> 1 / item, a) + strlen(concat(a, -b))",
    ] {
        let expression = Expression::new(text, &Lookups::default()).unwrap();
        let fields = Vec::from_iter(&columns);
        let together = expression.evaluate(&fields, &rows).unwrap();
        assert!((1..rows.len()).contains(&together.failures.len()), "{text}");
        for &row in &rows {
            let alone = expression.evaluate(&fields, &[row]).unwrap();
            let [alone, together] = [&alone, &together]
                .map(|it| (it.values[row].cell().to_json(), it.failures.get(&row)));
            assert_eq!(alone, together, "{text}, row {row}");
        }
    }
}

#[test]
fn long_results_ask_for_fewer_rows_and_one_row_always_fits() {
    let expression = Expression::new("repeat(a, 20000000)", &Lookups::default()).unwrap();
    let column = Column::Mixed(Mixed::of_values(0, vec![Value::Text("ab".into()); 2]));
    assert!(expression.evaluate(&[&column], &[0, 1]).is_err());
    assert_eq!(
        expression.evaluate(&[&column], &[1]).unwrap().values[1].bytes(),
        40_000_000
    );
}

#[test]
fn expressions_give_druids_values() {
    for (text, expected) in [
        ("seven / 2", "3"),
        ("-seven % 4 + half", "-2.5"),
        ("2 ^ 3 ^ 2", "512"),
        ("digits * 2", "24.0"),
        ("digits + digits", r#""1212""#),
        ("digits < '9'", "1"),
        ("digits < 9", "0"),
        ("word * 2", "null"),
        ("yes + 1", "2"),
        ("cast('True', 'LONG')", "1"),
        ("cast('1.9', 'LONG')", "1"),
        ("cast(1e10, 'STRING')", r#""1.0E10""#),
        ("1 || 0 && 0", "0"),
        ("absent || 1", "1"),
        ("absent && 1", "null"),
        ("if(-1, 'a', 'b')", r#""b""#),
        ("case_simple(seven, 6, 'six', 7, 'seven')", r#""seven""#),
        ("coalesce(absent, half, 1 / seven)", "0.5"),
        ("greatest(seven, absent, half)", "7.0"),
        ("round(2.675, 2)", "2.68"),
        ("round(-15, -1)", "-20"),
        ("safe_divide(seven, 0)", "null"),
        ("round(word)", "null"),
        ("floor(digits)", "null"),
        ("abs(digits)", "null"),
        ("max(digits, 1)", "12.0"),
        ("max(word, -2)", "0.0"),
        ("concat(word, seven, half)", r#""Grüne70.5""#),
        ("concat(word, absent)", "null"),
        ("strlen('a😀')", "3"),
        ("substring(word, 2, -1)", r#""üne""#),
        ("substring(word, 5, 1)", "null"),
        ("lpad(digits, 0, 'xy')", "null"),
        ("lpad(digits, 5, 'xy')", r#""xyx12""#),
        ("parse_long('0xff', 16)", "255"),
        (r"regexp_extract(word, '(\\w+)$', 1)", r#""ne""#),
        (
            "regexp_replace('hello', '(l*)', '<$1>')",
            r#""<>h<>e<ll><>o<>""#,
        ),
        ("like(word, 'Gr_n%')", "1"),
        ("string_to_array('a,,b,,', ',')", r#"["a","","b"]"#),
        (
            "array_to_string(array_append(string_to_array(digits, ','), 3), '-')",
            r#""12-3""#,
        ),
        ("array_slice(array(1, 2), 2, 3)", "null"),
        ("array_contains(array(1, 2), '2')", "1"),
        ("scalar_in_array(3, array(1, null))", "null"),
        (
            "fold((item, sum) -> item + sum, map((n) -> n * 2, array(1, 2)), 0)",
            "6",
        ),
        ("json_value(nested, '$.list[1]')", "4"),
        ("json_value(nested, '$.name', 'LONG')", "null"),
        (
            "timestamp_format(time, 'EEE d MMM HH:mm', 'Asia/Kathmandu')",
            r#""Mon 6 May 12:53""#,
        ),
        (
            "timestamp_format(timestamp_floor(time, 'P1M', null, 'Europe/Berlin'))",
            r#""2024-04-30T22:00:00.000Z""#,
        ),
        (
            "timestamp_extract(timestamp_shift(time, 'P1M', -3), 'DOY')",
            "37",
        ),
        ("timestamp_parse('6/5/2024', 'd/M/yyyy')", "1714953600000"),
        (
            "format('%.2f %.2f %.0f %.2f', 2.675, 0.005, 9.5, 0.0000001)",
            r#""2.68 0.01 10 0.00""#,
        ),
        (
            "format('%(,.2f|%010.2f', -1234567.891, 0.99999)",
            r#""(1,234,567.89)|0000001.00""#,
        ),
        (
            "format('%e %.0e %g %.3g', 0.0, 9.5, 0.0001, 123456.5)",
            r#""0.000000e+00 1e+01 0.000100000 1.23e+05""#,
        ),
        (
            "format('%05d %#X %,09d %5d', -42, 255, -42, null)",
            r#""-0042 0XFF -00000042  null""#,
        ),
        (
            "format('%2$s%1$s%<s%% %-4.3S|', seven, word)",
            r#""Grüne77% 7   |""#,
        ),
        ("ipv4_parse('010.1.1.1')", "167837953"),
        (
            "coalesce(ipv4_parse('0001.2.3.4'), ipv4_parse('1.2.3'), ipv4_parse('7'), ipv4_parse(-1))",
            "null",
        ),
        (
            "array(ipv4_match(seven, '0.0.0.0/0'), ipv4_match('192.0.2.1', '192.0.2.77/24'))",
            "[1,1]",
        ),
        (
            "array(ipv4_match(null, '0.0.0.0/0'), ipv6_match('2001:db9::', '2001:db8::/32'))",
            "[0,0]",
        ),
    ] {
        assert_eq!(evaluate(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn a_mistake_is_named() {
    for (text, problem) in [
        ("seven = 7", "write =="),
        ("uper(word)", "did you mean \"upper\"?"),
        ("strlen(word, 1)", "takes 1 arguments, not 2"),
        ("regexp_like(word, '(?=a)')", "look-around"),
        (
            "timestamp_floor(time, 'P1D', null, 'Mars/Olympus')",
            "Mars/Olympus",
        ),
        ("format('%d', half)", "%d takes a whole number, not 0.5"),
        ("format('%s %s', 1)", "more values than there are"),
        ("format('%tY', time)", "cannot be read at %tY"),
        ("format('%99999999999d', 1)", "cannot be read"),
        ("ipv4_match(word, '192.0.2.0/33')", "is not a subnet"),
        ("lookup(word, 'contries')", "did you mean \"countries\"?"),
        ("seven / 0", "divides by zero"),
        ("repeat(word, 1000000000)", "over 64 MiB"),
        (&"(".repeat(100_000), "more than 200 deep"),
        (&"1+".repeat(100_000), "more than 200 deep"),
    ] {
        let error = evaluate(text).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn a_lookup_takes_numbers_lists_and_nulls() {
    for (text, expected) in [
        ("lookup(seven, 'countries')", r#""Russia""#),
        (
            "lookup(array('fr', 'xx'), 'countries')",
            r#"["France",null]"#,
        ),
        ("lookup(absent, 'countries', 'elsewhere')", r#""elsewhere""#),
    ] {
        assert_eq!(evaluate(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn no_pattern_makes_format_panic() {
    let mut random = fastrand::Rng::with_seed(6);
    let pieces = [
        "%", "%", "%", "1$", "<", "0", "12", ".", ",", "(", "-", "#", "é", "s", "d", "f", "e", "g",
        "x", "c",
    ];
    let values = [
        "null",
        "-9223372036854775808",
        "1e-320",
        "-1.7e308",
        "0.96",
        "\"é😀\"",
        "[1]",
    ];
    let formatted = (0..20_000).filter(|_| {
        let pattern =
            String::from_iter((0..random.u8(..7)).map(|_| random.choice(pieces).unwrap()));
        let value = Value::of_json(random.choice(values).unwrap());
        pattern.contains('%') && super::java_format(&pattern, &[value]).is_ok()
    });
    assert!(formatted.count() > 1000);
}
