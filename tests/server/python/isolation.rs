//! Steps share an interpreter, but none can tell, and none can reach outside.

use serde_json::json;

use super::run;
use crate::support::{Server, assert_says};

#[tokio::test]
async fn what_a_step_changes_is_gone_for_the_next() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    for (imports, change, look) in [
        ("sys", "left = 1", "'left' in dir()"),
        ("decimal", "decimal.getcontext().prec = 3", "str(decimal.Decimal(1) / 3)"),
        ("decimal", "decimal.setcontext(decimal.Context(prec=3))", "str(decimal.Decimal(1) / 3)"),
        ("decimal", "decimal.DefaultContext.prec = 3", "decimal.Context().prec"),
        ("decimal", "decimal.Decimal.sqrt = lambda self: 0", "str(decimal.Decimal(4).sqrt())"),
        ("random", "random.seed(1)", "random.random() == 0.13436424411240122"),
        ("math", "math.pi = 3", "math.pi"),
        ("math", "del math.pi", "hasattr(math, 'pi')"),
        ("math", "setattr(math, 'pi', 3)", "math.pi"),
        ("math", "class A:\n    def f(self): self.pi = 3\nA.f(math)", "math.pi"),
        ("math", "state = math\nvars(state)['pi'] = 3", "math.pi"),
        ("sys", "json.dumps = lambda value: 'patched'", "json.dumps(1)"),
        ("sys", "json.JSONEncoder.item_separator = ';'", "json.JSONEncoder().encode([1, 2])"),
        ("sys", "sys.modules['builtins'].len = lambda value: 0", "len('abc')"),
        ("sys", "sys.path.append('secret')", "sys.path"),
        ("sys", "getattr(sys, 'path').append('secret')", "sys.path"),
        ("sys", "sys.setrecursionlimit(70)", "sys.getrecursionlimit()"),
        ("calendar", "from calendar import mdays as days\ndays[1] = 5", "calendar.monthrange(2024, 1)"),
        ("calendar", "calendar.setfirstweekday(6)", "calendar.firstweekday()"),
        ("csv", "csv.register_dialect('mine', delimiter=';')", "csv.list_dialects()"),
        ("csv", "csv.get_dialect('excel').delimiter = ';'", "next(csv.reader(['a;b'], 'excel'))"),
        ("sys", "class Secret(Exception): pass", "'Secret' in str(Exception.__subclasses__())"),
    ] {
        let look = format!("import {imports}\nresult = {look}");
        let before = run(&mcp, &look).await.unwrap();
        let changed = run(&mcp, &format!("import {imports}\n{change}\n{look}")).await.unwrap();
        assert_ne!(changed, before, "{change}");
        run(&mcp, &format!("import {imports}\n{change}")).await.unwrap();
        assert_eq!(run(&mcp, &look).await, Ok(before), "{change}");
    }
}

#[tokio::test]
async fn random_values_never_repeat_in_a_new_interpreter() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let mut seen = std::collections::HashSet::new();
    for ending in ["", "", "vars()", "vars()", "vars()"] {
        let code = format!("import random, uuid\nresult = [random.random(), uuid.uuid4()]\n{ending}");
        for value in run(&mcp, &code).await.unwrap().as_array().unwrap() {
            assert!(seen.insert(value.to_string()), "{value}");
        }
    }
}

/// A decorator that is called by hand changes the library in a way that goes unnoticed.
#[tokio::test]
async fn more_workspaces_than_children_share_nothing() {
    let server = Server::start().await;
    let code = "\
import functools, textwrap
result = textwrap.fill.__name__
def marked(): pass
functools.wraps(marked)(textwrap.fill)";
    for number in 0..7 {
        let mcp = server.mcp_in_new_workspace(&format!("shop{number}"), &[]).await;
        assert_eq!(run(&mcp, code).await, Ok(json!("fill")));
    }
}

#[tokio::test]
async fn no_module_leads_to_files_the_environment_or_the_network() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    for module in ["posix", "nt", "socket", "subprocess", "ctypes", "gc", "marshal", "_sysconfigdata", "_signal"] {
        assert_says(run(&mcp, &format!("__import__('{module}')")).await.unwrap_err(), "ModuleNotFoundError");
    }
    for (code, words) in [
        ("import io\nio.open('notes.txt')", "no files"),
        ("import io\nio.FileIO(0)", "no files"),
        ("import codecs\ncodecs.open('notes.txt')", "no files"),
        ("input()", "no files"),
        ("__import__('os').environ", "no files"),
        ("import sys\nsys.excepthook", "AttributeError"),
        ("import time\ntime.clock_settime", "AttributeError"),
        ("import sys\ndel sys.modules['time']\nimport time", "no files"),
        ("(lambda: 1).__code__.replace(co_name='other')", "AttributeError"),
        ("import zoneinfo\nzoneinfo.ZoneInfo('../notes.txt')", "No time zone"),
    ] {
        assert_says(run(&mcp, code).await.unwrap_err(), words);
    }
}

/// The interpreter prints to the real standard output when this hook fails.
#[tokio::test]
async fn a_stray_line_is_not_taken_for_an_answer() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let code = "\
import sys
sys.unraisablehook = None
class Faulty:
    def __del__(self): raise ValueError
Faulty()
result = 'first'";
    assert_says(run(&mcp, code).await.unwrap_err(), "stopped unexpectedly");
    assert_eq!(run(&mcp, "result = 'second'").await, Ok(json!("second")));
}
