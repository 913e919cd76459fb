//! The routes of a step that chooses among several. Where each leads is changed on the graph.

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_base::words::quote;

use super::place::Place;
use super::{Editor, Setting, as_a_control_holds};

pub(crate) struct Routes {
    /// The key of the object that has each route's step.
    pub(crate) targets: &'static str,
    /// The key of the object that says when each is taken, if the step has one.
    pub(crate) descriptions: Option<&'static str>,
    /// A new route leads to this step.
    pub(crate) next: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Rows {
    rows: Vec<Route>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Route {
    label: String,
    description: String,
    /// A new route has none. It is empty for one that leads to no step.
    to: Option<String>,
}

impl Editor for Routes {
    type Entered = Rows;

    fn load(&self, stored: &Value) -> Rows {
        let route = |(label, to): (&String, &Value)| {
            let description = self.descriptions.map_or("", |key| json::text(&stored[key][label]));
            Route {
                label: label.clone(),
                description: as_a_control_holds(description),
                to: Some(json::text(to).into()),
            }
        };
        Rows { rows: stored[self.targets].as_object().into_iter().flatten().map(route).collect() }
    }

    fn store(&self, entered: &Rows) -> Result<Value, String> {
        let mut targets = Object::new();
        let mut descriptions = Object::new();
        for route in entered.rows.iter().filter(|route| route.to.is_some() || !route.label.is_empty()) {
            let to = route.to.as_ref().or(self.next.as_ref()).filter(|to| !to.is_empty());
            if targets.insert(route.label.clone(), to.cloned().into()).is_some() {
                return Err(format!("has {} twice", quote(&route.label)));
            }
            if !route.description.trim().is_empty() {
                descriptions.insert(route.label.clone(), route.description.as_str().into());
            }
        }
        let unless_empty = |routes: Object| (!routes.is_empty()).then_some(routes);
        let mut stored = json!({self.targets: unless_empty(targets)});
        if let Some(key) = self.descriptions {
            stored[key] = unless_empty(descriptions).into();
        }
        Ok(stored)
    }

    fn controls(&self, entered: Rows, setting: &Setting, place: &Place) -> Markup {
        let list = place.of("rows");
        let label = if self.descriptions.is_some() { "Route" } else { "When it is" };
        setting.around_rows(html! {
            @for (index, route) in entered.rows.iter().enumerate() {
                @let row = list.row(index);
                (row.removable_row(&route.label, false, html! {
                    @if let Some(to) = &route.to { (row.hidden("to", to)) }
                    .row {
                        (row.text("label", label, &route.label).line())
                        @if self.descriptions.is_some() {
                            (row.text("description", "When to take it", &route.description).line())
                        }
                    }
                }))
            }
            (list.add_button("Add a route"))
        })
    }
}
