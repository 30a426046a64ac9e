"""Random expressions and filters."""

import re
from dataclasses import dataclass
from random import Random

from layouts import Json
from records import WORDS, ZONES, Times, alternatives, words

OF_ONE_NUMBER = words("""
    abs acos asin atan cbrt ceil cos cosh cot exp expm1 floor log log10 log1p rint signum sin sinh sqrt tan tanh
    todegrees toradians round bitwiseComplement
""")
OF_TWO_NUMBERS = words("""
    atan2 copysign hypot pow remainder max min div safe_divide bitwiseAnd bitwiseOr bitwiseXor bitwiseShiftLeft
    bitwiseShiftRight
""")
UNITS = words("""
    EPOCH MILLISECOND SECOND MINUTE HOUR DAY DOW ISODOW DOY WEEK MONTH QUARTER YEAR ISOYEAR DECADE CENTURY MILLENNIUM
""")
PATTERNS = ["^(a)", "(a)(b)?", "([0-9]+)", "(?i)(AB)", "(.)$", "(x*)", "( |,)"]
LIKES = ["a%", "%b", "_", "%", "x!_1!%", "1_", "%é%"]

# In a form, #N is a number, #S a text, #B a condition, #A an array, #T a time, #J a nested value and #V any of them.
FORMS = {
    "N": [f"(#N {operator} #N)" for operator in "+-*/%^+-*/"]
    + ["#F(#N)", "#G(#N, #N)"] * 6
    + alternatives("""
        (-#N) ; (#N + #N * #N) ; (#S + #N) ; (#S * #S) ; pi() ; round(#N, #K) ; strlen(#S) ; strpos(#S, #S)
        strpos(#S, #S, #K) ; parse_long(#S) ; parse_long(#S, 16) ; cast(#V, 'LONG') ; cast(#V, 'DOUBLE')
        array_length(#A) ; array_offset_of(#A, #V) ; array_ordinal_of(#A, #V) ; timestamp_extract(#T, #U)
        timestamp_extract(#T, #U, #Z) ; unix_timestamp(timestamp_format(#T)) ; json_value(#J, #Q, 'LONG')
        json_value(#J, #Q, 'DOUBLE') ; fold((e, sum) -> sum + e, #A, 0) ; fold((e, sum) -> sum + e * #N, #A, #N)
    """),
    "S": alternatives("""
        concat(#S, #V) ; concat(#V, '-', #S) ; (#S + #S) ; lower(#S) ; upper(#S) ; reverse(#S) ; trim(#S) ; ltrim(#S)
        rtrim(#S) ; trim(#S, #S) ; ltrim(#S, 'a') ; rtrim(#S, 'b ') ; lpad(#S, #K, #S) ; rpad(#S, #K, #S)
        substring(#S, #K, #K) ; left(#S, #K) ; right(#S, #K) ; replace(#S, #S, 'z') ; repeat(#S, #K)
        decode_base64_utf8(#S) ; regexp_extract(#S, #R) ; regexp_extract(#S, #R, 1) ; regexp_replace(#S, #R, '<$1>')
        regexp_replace(#S, #R, #S) ; cast(#V, 'STRING') ; array_to_string(#A, #S) ; array_offset(#A, #K)
        array_ordinal(#A, #K) ; timestamp_format(#T) ; timestamp_format(#T, 'yyyy-MM-dd EEE HH:mm', #Z)
        to_json_string(#V) ; json_value(#J, #Q) ; json_value(#J, #Q, 'STRING') ; fold((e, t) -> concat(t, e), #A, '')
    """),
    "B": [f"(#{kind} {operator} #{kind})" for kind in "NSV" for operator in ("<", "<=", ">", ">=", "==", "!=")]
    + ["(#B && #B)", "(#B || #B)", "(!#B)"] * 3
    + alternatives("""
        (#B || #B && #B) ; isnull(#V) ; notnull(#V) ; istrue(#V) ; isfalse(#V) ; nottrue(#B) ; notfalse(#B)
        isdistinctfrom(#V, #V) ; notdistinctfrom(#V, #V) ; contains_string(#S, #S) ; icontains_string(#S, #S)
        like(#S, #L) ; like(#S, #L, '!') ; regexp_like(#S, #R) ; array_contains(#A, #V) ; array_overlap(#A, #A)
        scalar_in_array(#V, #A) ; any((e) -> e == #V, #A) ; all((e) -> e > #N, #A)
    """),
    "A": alternatives("""
        array(#V, #V) ; array(#S) ; array_append(#A, #V) ; array_prepend(#V, #A) ; array_concat(#A, #A)
        array_set_add(#A, #V) ; array_set_add_all(#A, #A) ; array_slice(#A, #K) ; array_slice(#A, #K, #K)
        string_to_array(#S, #R) ; string_to_array(#S, ',') ; cast(#V, 'ARRAY<STRING>') ; cast(#A, 'LONG_ARRAY')
        cast(#A, 'ARRAY<DOUBLE>') ; json_keys(#J, '$') ; json_value(#J, #Q, 'ARRAY<LONG>') ; map((e) -> e + #N, #A)
        map((e) -> concat(e, #S), #A) ; map((a) -> upper(a), #A) ; filter((e) -> e != #V, #A) ; filter((e) -> #B, #A)
        map((e) -> fold((f, sum) -> sum + f + e, #A, 0), #A)
    """),
    "T": alternatives("""
        timestamp_floor(#T, #P) ; timestamp_floor(#T, #P, null, #Z) ; timestamp_ceil(#T, #P)
        timestamp_ceil(#T, #P, '2020-01-01T00:07:00', #Z) ; timestamp_shift(#T, #P, #K) ; (#T + #K)
        timestamp_shift(#T, #P, #K, #Z) ; timestamp_parse(#S) ; timestamp_parse(ts) ; timestamp(timestamp_format(#T))
        timestamp_parse(ts, 'yyyy-MM-dd HH:mm:ss', #Z) ; timestamp(ts, 'yyyy-MM-dd HH:mm:ss')
    """),
    "J": alternatives("""
        json_query(#J, #Q) ; json_object('k', #V, 'v', #N) ; json_object(#S, #J) ; parse_json(#S) ; try_parse_json(#S)
        parse_json(to_json_string(#V)) ; cast(#J, 'COMPLEX<json>')
    """),
}
# #X is of the form's own kind.
FORMS_OF_ANY_KIND = alternatives("""
    if(#B, #X, #X) ; if(#B, #X, #V) ; nvl(#X, #X) ; coalesce(#X, #V, #X) ; case_searched(#B, #X, #B, #X)
    case_searched(#B, #X, #X) ; case_simple(#V, #V, #X, #V, #X, #X) ; greatest(#X, #X, #V) ; least(#X, #X)
""")
FIELDS = {
    "N": ["n", "x", "n", "x", "big", "digits", "id"],
    "S": ["a", "b", "a", "digits", "odd name", "parity"],
    "B": ["flag", "n"],
    "A": ["tags", "nums"],
    "T": ["when", "__time"],
    "J": ["obj", "mixed"],
}
CONSTANTS = {
    "N": alternatives("0 ; 1 ; 2 ; 3 ; 10 ; (-1) ; 0.5 ; 2.0 ; 1e3 ; 9223372036854775807 ; NaN ; Infinity ; null"),
    "S": [f"'{word}'" for word in WORDS] + ["null", r"'\u0041\''"],
    "B": ["1", "0", "null", "'true'"],
    "A": ["[1, 2]", "['a', 'b']", "[]", "<LONG>[1, null]", "<STRING>[]", "<DOUBLE>[0.5, 2]"],
    "T": ["1704067200000"],
    "J": ["json_object('k', 'a')"],
}
# What must be constant, or small enough not to make texts of megabytes.
TOKENS = {
    "F": OF_ONE_NUMBER,
    "G": OF_TWO_NUMBERS,
    "K": ["0", "1", "1", "2", "3", "5", "(n % 4)", "(strlen(a) % 3)", "(n % 2 - 1)"],
    "U": [f"'{unit}'" for unit in UNITS],
    "Z": [f"'{zone}'" for zone in ZONES],
    "P": ["'PT1H'", "'PT15M'", "'P1D'", "'P1W'", "'P1M'"],
    "R": [f"'{pattern}'" for pattern in PATTERNS],
    "L": [f"'{pattern}'" for pattern in LIKES],
    "Q": ["'$'", "'$.k'", "'$.v'", "'$.l'", "'$.l[0]'", "'$.o.k'", "'$[-1]'"],
}
SCALARS = [*WORDS, "1", "2", "2.0", "0.5", "true", "1.50", 1, 10, 2.5]
NUMBERS = [0, 1, 2, 10, -1, 0.1, 0.5, 2.0, "9", 2**53 + 1, 2**63 - 1]
FILTERS = words("""
    selector equals null in inType bound range like regex search interval columnComparison expression expression true
    false
""")


@dataclass
class Language:
    random: Random
    fields: list[str]
    times: Times

    def field(self, kind: str = "V") -> str:
        fitting = [name for name in FIELDS.get(kind, []) if name in self.fields or name == "__time"]
        if self.random.random() < 0.02:
            return "absent"
        return self.random.choice(fitting if fitting and self.random.random() < 0.85 else self.fields)

    def expression(self, kind: str = "V", depth: int | None = None) -> str:
        random = self.random
        if kind in TOKENS:
            return random.choice(TOKENS[kind])
        if depth is None:
            depth = random.choice([1, 1, 1, 2, 2, 3])
        if kind == "V":
            kind = random.choice("NNNNSSSSBAATJ")
        if depth <= 0:
            return f'"{self.field(kind)}"' if random.random() < 0.75 else random.choice(CONSTANTS[kind])
        form = random.choice(FORMS_OF_ANY_KIND if random.random() < 0.15 else FORMS[kind]).replace("#X", f"#{kind}")
        return re.sub("#(.)", lambda hole: self.expression(hole[1], depth - random.choice([1, 1, 2])), form)

    def filter(self, depth: int = 2) -> Json:
        random = self.random
        if depth == 0 or random.random() < 0.6:
            kind = random.choice(FILTERS)
            return {"type": kind, **self.filter_keys(kind)}
        kind = random.choice(["and", "or", "or", "not", "not", "istrue", "isfalse", "nottrue", "notfalse"])
        if kind in ("and", "or"):
            return {"type": kind, "fields": [self.filter(depth - 1) for _ in range(random.randint(1, 3))]}
        return {"type": kind, "field": self.filter(depth - 1)}

    def filter_keys(self, kind: str) -> Json:
        random = self.random
        value_type = random.choice(["STRING", "STRING", "LONG", "DOUBLE", "FLOAT"])
        values = SCALARS if value_type == "STRING" else NUMBERS
        field = self.field("S" if value_type == "STRING" else "N") if random.random() < 0.7 else self.field()
        named, typed = {"dimension": field}, {"column": field, "matchValueType": value_type}
        several = random.sample([*values, None], random.randint(0, 6))
        limits: Json = {end: random.choice(values) for end in random.sample(["lower", "upper"], random.randint(1, 2))}
        match kind:
            case "selector":
                return {**named, "value": random.choice([*values, None])}
            case "equals":
                return {**typed, "matchValue": random.choice(values)}
            case "null":
                return {"column": field}
            case "in":
                return {**named, "values": several}
            case "inType":
                return {**typed, "values": several}
            case "bound":
                strict = {f"{end}Strict": random.random() < 0.5 for end in limits}
                return {**named, **limits, **strict, "ordering": random.choice(["lexicographic", "numeric", "strlen"])}
            case "range":
                return {**typed, **limits, **{f"{end}Open": random.random() < 0.5 for end in limits}}
            case "like":
                return {**named, "pattern": random.choice(LIKES), "escape": "!"}
            case "regex":
                return {**named, "pattern": random.choice(PATTERNS)}
            case "search":
                return {**named, "query": self.search_query()}
            case "interval":
                return {"dimension": self.field("T"), "intervals": [self.times.interval(random)]}
            case "columnComparison":
                return {"dimensions": [field, {"type": "default", "dimension": self.field()}]}
            case "expression":
                return {"expression": self.expression(random.choice("BBBV"))}
        return {}

    def search_query(self) -> Json:
        random = self.random
        queries: list[Json] = [
            {"type": "contains", "value": random.choice(WORDS), "caseSensitive": random.random() < 0.5},
            {"type": "insensitive_contains", "value": random.choice(WORDS)},
            {"type": "fragment", "values": ["A", "b"], "caseSensitive": random.random() < 0.5},
            {"type": "regex", "pattern": random.choice(PATTERNS)},
            {"type": "all"},
        ]
        return random.choice(queries)
