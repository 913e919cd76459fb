//! Edits to a script, line for line, for what Monty lacks: dots on `state`, which is a dict; `next` of a generator
//! expression, which Monty makes a list; and `round`, which it gets wrong for numbers such as 2.675.

use std::ops::Range;

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, Operator, Stmt};
use ruff_text_size::{Ranged, TextRange};

/// This goes before every script.
pub(crate) const PRELUDE: &str = "\
import json
def _round(number, ndigits=None):
    if isinstance(number, float) and ndigits is not None and ndigits >= 0:
        return float(f'{number:.{ndigits}f}')
    return round(number) if ndigits is None else round(number, ndigits)
";

pub(crate) struct Rewritten {
    pub(crate) code: String,
    /// The top-level names of the modules that it imports.
    pub(crate) modules: Vec<String>,
    pub(crate) formats_with_percent: bool,
}

pub(crate) fn rewrite(code: &str, body: &[Stmt]) -> Rewritten {
    let mut scanner = Scanner { code, edits: Vec::new(), modules: Vec::new(), formats_with_percent: false };
    scanner.visit_body(body);
    let Scanner { mut edits, modules, formats_with_percent, .. } = scanner;
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));

    let mut rewritten = String::new();
    let mut copied_to = 0;
    for edit in edits {
        rewritten += &code[copied_to..edit.range.start];
        rewritten += &edit.replacement;
        copied_to = edit.range.end;
    }
    rewritten += &code[copied_to..];
    Rewritten { code: rewritten, modules, formats_with_percent }
}

struct Edit {
    range: Range<usize>,
    replacement: String,
}

/// Walks a script, and collects the edits that it needs and the modules that it imports.
struct Scanner<'a> {
    code: &'a str,
    edits: Vec<Edit>,
    modules: Vec<String>,
    formats_with_percent: bool,
}

impl Scanner<'_> {
    fn replace(&mut self, range: Range<usize>, replacement: &str) {
        self.edits.push(Edit { range, replacement: replacement.into() });
    }

    fn wrap(&mut self, range: TextRange, before: &str, after: &str) {
        let Range { start, end } = range.into();
        self.replace(start..start, before);
        self.replace(end..end, after);
    }
}

impl<'a> Visitor<'a> for Scanner<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let names = match statement {
            Stmt::Import(import) => import.names.iter().map(|alias| &alias.name).collect(),
            Stmt::ImportFrom(import) => import.module.iter().collect(),
            _ => Vec::new(),
        };
        self.modules.extend(names.into_iter().filter_map(|name| name.split('.').next()).map(String::from));
        walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            // A dot that is called is a method, such as `state.name.lower()`.
            Expr::Call(call) if let Expr::Attribute(method) = &*call.func => {
                self.visit_expr(&method.value);
                self.visit_arguments(&call.arguments);
            }
            Expr::Call(call) if let Expr::Name(function) = &*call.func => {
                match (function.id.as_str(), call.arguments.args.first()) {
                    ("round", _) if !self.code.contains("def round") => self.wrap(function.range, "_", ""),
                    ("next", Some(Expr::Generator(generator))) => self.wrap(generator.range, "iter(", ")"),
                    _ => {}
                }
                walk_expr(self, expr);
            }
            Expr::Attribute(dot) if starts_at_state(&dot.value) => {
                let key = dot.attr.as_str();
                let name = Range::<usize>::from(dot.attr.range());
                let at = self.code[..name.start].rfind('.').expect("an attribute follows a dot");
                let replacement = if dot.ctx.is_load() { format!(".get('{key}')") } else { format!("['{key}']") };
                self.replace(at..at + 1, "");
                self.replace(name, &replacement);
                walk_expr(self, expr);
            }
            _ => {
                let is_format =
                    matches!(expr, Expr::BinOp(op) if op.op == Operator::Mod && op.left.is_string_literal_expr());
                self.formats_with_percent |= is_format;
                walk_expr(self, expr);
            }
        }
    }
}

fn starts_at_state(expr: &Expr) -> bool {
    match expr {
        Expr::Name(name) => name.id == "state",
        Expr::Attribute(dot) => starts_at_state(&dot.value),
        Expr::Subscript(subscript) => starts_at_state(&subscript.value),
        _ => false,
    }
}
