//! Tells whether a script can give a result.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};

use super::names::RESULT;

pub(super) fn may_be_given(body: &[Stmt]) -> bool {
    let mut search = Search::default();
    search.visit_body(body);
    search.has_found
}

#[derive(Default)]
struct Search {
    /// In a function or a class, `result` is another variable unless it is declared global.
    is_in_a_definition: bool,
    has_found: bool,
}

impl<'a> Visitor<'a> for Search {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let was_in_a_definition = self.is_in_a_definition;
        match statement {
            Stmt::FunctionDef(_) | Stmt::ClassDef(_) => self.is_in_a_definition = true,
            Stmt::Global(global) => self.has_found |= global.names.iter().any(|name| name.as_str() == RESULT),
            Stmt::Return(exit) => self.has_found |= !self.is_in_a_definition && exit.value.is_some(),
            Stmt::AnnAssign(declaration) if declaration.value.is_none() => return,
            _ => {}
        }
        visitor::walk_stmt(self, statement);
        self.is_in_a_definition = was_in_a_definition;
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        if let Expr::Name(name) = expr {
            self.has_found |= !self.is_in_a_definition && name.id == RESULT && name.ctx.is_store();
        }
        visitor::walk_expr(self, expr);
    }
}
