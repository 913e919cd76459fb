//! Edits to a script, line for line: dots on `state`, which is a dict; `return` outside of a function; and a look at
//! each object whose attribute is set. `native/step.rs` has the functions that the edits call.

use std::ops::Range;

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, ExprAttribute, Stmt};
use ruff_text_size::Ranged;

pub(super) fn rewrite(code: &str, body: &[Stmt]) -> String {
    let mut editor = Editor { code, edits: Vec::new(), is_in_a_function: false };
    editor.visit_body(body);
    let mut edits = editor.edits;
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));

    let mut rewritten = String::new();
    let mut copied_to = 0;
    for edit in edits {
        rewritten += &code[copied_to..edit.range.start];
        rewritten += &edit.replacement;
        copied_to = edit.range.end;
    }
    rewritten + &code[copied_to..]
}

struct Edit {
    range: Range<usize>,
    replacement: String,
}

/// Walks a script, and collects the edits that it needs.
struct Editor<'a> {
    code: &'a str,
    edits: Vec<Edit>,
    is_in_a_function: bool,
}

impl Editor<'_> {
    fn replace(&mut self, range: Range<usize>, replacement: &str) {
        self.edits.push(Edit { range, replacement: replacement.into() });
    }

    /// Opens a call of `function` before the attribute's owner.
    fn open_call(&mut self, function: &str, dot: &ExprAttribute) {
        let start = dot.start().to_usize();
        let space = if self.code[..start].ends_with(char::is_alphanumeric) { " " } else { "" };
        self.replace(start..start, &format!("{space}{function}("));
    }

    fn edit_attribute(&mut self, dot: &ExprAttribute) {
        let name = Range::<usize>::from(dot.attr.range());
        let at = self.code[..name.start].rfind('.').expect("an attribute follows a dot");
        match (starts_at_state(&dot.value), dot.ctx.is_load()) {
            (true, true) => {
                self.open_call("__dot__", dot);
                self.replace(at..at + 1, ",");
                self.replace(name, &format!("'{}')", dot.attr));
            }
            (true, false) => {
                self.replace(at..at + 1, "");
                self.replace(name, &format!("['{}']", dot.attr));
            }
            (false, true) => {}
            (false, false) => {
                self.open_call("__changing__", dot);
                self.replace(at..at + 1, ").");
            }
        }
    }
}

impl<'a> Visitor<'a> for Editor<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let was_in_a_function = self.is_in_a_function;
        match statement {
            Stmt::FunctionDef(_) => self.is_in_a_function = true,
            Stmt::Return(exit) if !self.is_in_a_function => {
                let Range { start, end } = exit.range.into();
                self.replace(start..start + "return".len(), "__return__((");
                self.replace(end..end, if exit.value.is_some() { "))" } else { "None))" });
            }
            _ => {}
        }
        walk_stmt(self, statement);
        self.is_in_a_function = was_in_a_function;
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            // A dot that is called is a method, such as `state.name.lower()`.
            Expr::Call(call) if let Expr::Attribute(method) = &*call.func => {
                self.visit_expr(&method.value);
                return self.visit_arguments(&call.arguments);
            }
            Expr::Attribute(dot) => self.edit_attribute(dot),
            _ => {}
        }
        walk_expr(self, expr);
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
