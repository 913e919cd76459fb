//! Finds the names that a script binds, and those that it gives one value only.

use std::collections::HashMap;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Alias, ExceptHandler, Expr, Parameter, Pattern, Stmt};

/// The sandbox reads this name when the script has ended.
pub(super) const RESULT: &str = "result";

/// These functions reach a variable without spelling out its name.
pub(super) const REFLECTIVE: [&str; 5] = ["eval", "exec", "globals", "locals", "vars"];

#[derive(Default)]
pub(super) struct Names<'a> {
    /// How often each name is bound, in any scope.
    bindings: HashMap<&'a str, usize>,
    /// Each `name = value` outside of functions and classes, in order.
    assignments: Vec<(&'a str, &'a Expr)>,
    is_in_a_definition: bool,
}

impl<'a> Names<'a> {
    pub(super) fn of(body: &'a [Stmt]) -> Self {
        let mut names = Self::default();
        names.visit_body(body);
        names
    }

    pub(super) fn binds(&self, name: &str) -> bool {
        self.bindings.contains_key(name)
    }

    /// The names that stand for the same value wherever they are read.
    pub(super) fn assigned_once(&self) -> impl Iterator<Item = (&'a str, &'a Expr)> {
        self.assignments.iter().copied().filter(|(name, _)| self.bindings[name] == 1 && *name != RESULT)
    }

    fn bind(&mut self, name: &'a str) {
        *self.bindings.entry(name).or_default() += 1;
    }

    fn visit_definition(&mut self, name: &'a str, definition: &'a Stmt) {
        self.bind(name);
        let was_in_a_definition = std::mem::replace(&mut self.is_in_a_definition, true);
        visitor::walk_stmt(self, definition);
        self.is_in_a_definition = was_in_a_definition;
    }
}

impl<'a> Visitor<'a> for Names<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => return self.visit_definition(&function.name, statement),
            Stmt::ClassDef(class) => return self.visit_definition(&class.name, statement),
            Stmt::Assign(assign) if !self.is_in_a_definition => {
                if let [Expr::Name(name)] = &assign.targets[..] {
                    self.assignments.push((&name.id, &assign.value));
                }
            }
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Name(name) if !name.ctx.is_load() => self.bind(&name.id),
            _ => visitor::walk_expr(self, expr),
        }
    }

    fn visit_parameter(&mut self, parameter: &'a Parameter) {
        self.bind(&parameter.name);
        visitor::walk_parameter(self, parameter);
    }

    fn visit_alias(&mut self, import: &'a Alias) {
        match &import.asname {
            Some(name) => self.bind(name),
            // Every script has this module already.
            None if import.name.as_str() == "json" => {}
            None => self.bind(&import.name),
        }
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(clause) = handler;
        if let Some(name) = &clause.name {
            self.bind(name);
        }
        visitor::walk_except_handler(self, handler);
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        let captured = match pattern {
            Pattern::MatchAs(capture) => capture.name.as_ref(),
            Pattern::MatchStar(star) => star.name.as_ref(),
            Pattern::MatchMapping(mapping) => mapping.rest.as_ref(),
            _ => None,
        };
        if let Some(name) = captured {
            self.bind(name);
        }
        visitor::walk_pattern(self, pattern);
    }
}
