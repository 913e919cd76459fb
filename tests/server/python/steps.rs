//! What a step reads, gives and may cost.

use serde_json::json;

use super::run;
use crate::support::{Server, assert_says};

#[tokio::test]
async fn code_reads_the_state_and_assigns_result() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    for (code, expected) in [
        ("result = sum(item['price'] for item in state.order.items)", json!(5.5)),
        (
            "result = [state.order.items[0].price, state['order']['name'].upper(), state.gone]",
            json!([2, "GRÖSSE", null]),
        ),
        ("result = f\"{state.order.name} {state.order.items[1].price:.2f}\"  # state.x", json!("Größe 3.50")),
        (
            "state.order.name = 'new'\nresult = {1: (state.order.name,), 'n': len(state.order.keys())}",
            json!({"1": ["new"], "n": 2}),
        ),
        ("import re, math\nprint('noise')\nresult = json.loads(re.sub('x', str(math.floor(2.5)), '[x]'))", json!([2])),
        (
            "from datetime import date\nif date.today().year >= 2026:\n    result = sorted(state)",
            json!(["order", "out", "user_input", "user_query"]),
        ),
        (
            "result = [round(2.675, 2), round(1234.565, ndigits=2), round(2.5), round(1250, -2)]",
            json!([2.67, 1234.57, 2, 1200]),
        ),
        ("result = [next(i for i in state.order.items), next((i for i in []), None)]", json!([{"price": 2}, null])),
        ("unused = 1", json!("before")),
        ("del state.order.items\nresult = list(state.order)", json!(["name"])),
        ("result = eval('state[\"order\"][\"name\"]')", json!("Größe")),
        ("try:\n    return state.order.name, 1\nexcept:\n    return 0", json!(["Größe", 1])),
        ("import sys\nresult = 1\nsys.exit()\nresult = 2", json!(1)),
        ("result = \"\"\"a\r\nb\"\"\"\r\n", json!("a\nb")),
    ] {
        assert_eq!(run(&mcp, code).await, Ok(expected), "{code}");
    }
}

#[tokio::test]
async fn code_that_is_sent_only_what_it_reads_ends_as_it_does_with_all() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let rows = json!([{"id": "a", "n": 1}, {"id": "b", "n": 2}, {"id": "c", "n": 0}, {"id": "d", "n": 4}]);
    let inputs =
        json!({"rows": rows, "at": 2, "row": rows[1], "prices": {"a": 1, "b": null}, "text": rows.to_string()});
    let outcome = async |code: &str| {
        let step = json!({"id": "code", "type": "transform", "transform_code": code, "output_key": "out"});
        let id = &mcp.create(&synapse_base::ids::new_id("code"), json!([step])).await["id"];
        let run = mcp.call("run_orchestration", json!({"orchestration_id": id, "inputs": inputs})).await;
        let run = mcp.settled(&run).await;
        json!([run["state"]["out"], run["error"]["message"]])
    };
    for code in [
        "result = [state['rows'][state['at']], state.rows[-1].id, state.rows[state.at - 1].gone, len(state.rows)]",
        "rows = state.get('rows', [])\ni = state.at\nresult = f'{rows[i][\"id\"]} of {len(rows)}, {rows[i + 1:]}'",
        "result = [state.rows[state.at:], state.rows[3], state.rows[3:1], state.rows[-9:1], state.rows[1:][1]]",
        "result = [state.prices[state.row.id], 'a' in state.prices, 'z' in state.prices, state.prices.get('z', 5)]",
        "result = [state.rows[state.rows[1].n], state.rows[len(state.rows) - 1], 'at' in state, 'no' in state]",
        "result = [json.loads(state.text)[state.at]['id'], len(json.loads(state.text))]",
        "state.rows[2]['n'] = 7\nresult = state.rows[state.at].n",
        "state['at'] += 1\nresult = state.rows[state.at]",
        "row = state.row\nrow['n'] = 3\nresult = state.rows[state.row.n]",
        "state.rows.pop(0)\nresult = [state.rows[state.at], len(state.rows)]",
        "i = state.at\nfor i in [0]:\n    pass\nresult = state.rows[i]",
        "def last():\n    return rows[-1]\nrows = state.rows\nresult = [last(), rows[0]]",
        "def len(rows):\n    return rows[3]\nresult = len(state.rows)",
        "result = state.rows[state.at + 2]",
        "result = state.rows[2]['gone']",
        "result = state.rows.get(0)",
        "n = state.rows[state.at\n  + 0].n + len(\nstate.rows) * 0\nresult = 1 / n",
    ] {
        assert_eq!(outcome(code).await, outcome(&format!("{code}\nlist(state)")).await, "{code}");
    }
}

#[tokio::test]
async fn code_that_fails_or_passes_a_limit_fails_its_step_and_nothing_else() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    for (code, words) in [
        ("x = 1\nresult = x / 0", "ZeroDivisionError: division by zero (line 2)"),
        ("result = undefined_name", "NameError"),
        ("result = undefined_function()", "NameError"),
        ("result = open('notes.txt').read()", "no files"),
        ("result = float('nan')", "JSON cannot"),
        ("result = []\nresult.append(result)", "JSON cannot"),
        ("result = []\nfor _ in range(100):\n    result = [result]", "64 levels"),
        ("result = 'x' * 1_000 * 9_000", "8 MiB"),
        ("while True:\n    try:\n        pass\n    except Exception:\n        pass", "limit of 2 s"),
        ("x = []\nwhile True:\n    x.append('y' * 1_000 * 1_000 + str(len(x)))", "64 MiB"),
        ("x = ['y' * 1_000 * 1_000] * 1_000\nresult = x", "64 MiB"),
        ("def f(): return f()\nf()", "RecursionError"),
        ("import re\nre.match('(a*)*b', 'a' * 80)", "limit of 2 s"),
        ("result = 'x' * 10**12", "64 MiB"),
        ("import decimal\n\ndef parse(text):\n    return decimal.Decimal(text)\nparse('x')", "(line 4)"),
        ("import decimal\nresult = decimal.Decimal('NaN')", "JSON cannot"),
        ("result = [b'x']", "holds a bytes"),
        ("import sys\nsys.exit('no stock')", "no stock"),
    ] {
        assert_says(run(&mcp, code).await.unwrap_err(), words);
    }
    assert_eq!(run(&mcp, "result = 1").await, Ok(json!(1)));
}

#[tokio::test]
async fn a_result_becomes_the_json_that_one_would_write() {
    let server = Server::start().await;
    let code = "\
import collections, dataclasses, datetime, enum, uuid
from decimal import Decimal
class Size(enum.Enum):
    S = 's'
@dataclasses.dataclass
class Line:
    total: Decimal
day = datetime.date(2024, 2, 29)
result = [
    Decimal('19.90'), Decimal('0.12345678901234567890123'), Decimal('100').normalize(), Line(Decimal('1.10')),
    {day: day}, datetime.datetime(2024, 2, 29, 9, tzinfo=datetime.UTC), datetime.time(9, 30), uuid.UUID(int=1),
    {1}, (2,), {Size.S: Size.S}, collections.deque([3]), (n for n in [4]), {'a': 5}.values(),
]";
    assert_eq!(
        run(&server.mcp().await, code).await.unwrap().to_string(),
        concat!(
            r#"[19.90,0.12345678901234567890123,100,{"total":1.10},{"2024-02-29":"2024-02-29"},"#,
            r#""2024-02-29T09:00:00+00:00","09:30:00","00000000-0000-0000-0000-000000000001","#,
            r#"[1],[2],{"s":"s"},[3],[4],[5]]"#
        )
    );
}

#[tokio::test]
async fn saving_warns_of_code_that_sets_no_result_or_needs_a_missing_module() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let advice = async |code: &str| {
        let step = json!({"id": "code", "type": "transform", "transform_code": code, "output_key": "out"});
        mcp.create(&synapse_base::ids::new_id("code"), json!([step])).await["warnings"].to_string()
    };
    for code in ["results = 1", "print('result')", "def main():\n    result = 1\n    return result\nmain()"] {
        assert_says(advice(code).await, "never assigns `result`");
    }
    for code in ["if state:\n    result, _ = 1, 2", "def f():\n    global result\n    result = 1\nf()", "return 1"] {
        assert!(!advice(code).await.contains("result"), "{code}");
    }
    for (code, module) in [("import os", "os"), ("from urllib import request", "urllib.request")] {
        assert_says(advice(code).await, &format!("no module `{module}`"));
    }
}
