//! `state` is a dict, yet `state.order.total` must work. Such dots are rewritten in the source, line for line.

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};

/// The code with its dots rewritten, and the top-level names of the modules that it imports.
pub(crate) fn rewrite(code: &str, body: &[Stmt]) -> (String, Vec<String>) {
    let mut found = Found::default();
    found.visit_body(body);
    found.edits.sort_by_key(|(range, _)| range.start());
    let mut rewritten = String::new();
    let mut done = 0;
    for (name, replacement) in found.edits {
        let dot = code[..name.start().into()].rfind('.').expect("an attribute follows a dot");
        rewritten.extend([&code[done..dot], &code[dot + 1..name.start().into()], &replacement]);
        done = name.end().into();
    }
    (rewritten + &code[done..], found.modules)
}

#[derive(Default)]
struct Found {
    edits: Vec<(TextRange, String)>,
    modules: Vec<String>,
}

impl<'a> Visitor<'a> for Found {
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
            Expr::Attribute(dot) if starts_at_state(&dot.value) => {
                let key = dot.attr.as_str();
                let replacement = if dot.ctx.is_load() { format!(".get('{key}')") } else { format!("['{key}']") };
                self.edits.push((dot.attr.range(), replacement));
                walk_expr(self, expr);
            }
            _ => walk_expr(self, expr),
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
