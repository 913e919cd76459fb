//! A workflow as a picture. A loop or a parallel is a frame around pictures of its lanes.

mod layout;

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use maud::{Markup, html};
use serde_json::Value;
use synapse_workflow::format::outline::{Arrow, Node, Outline};
use synapse_workflow::format::{Action, Step};
use synapse_workflow::{Program, format};

use self::layout::{Edge, Point, Route, lay_out};
use crate::ui::encoded;

const BOX_HEIGHT: f32 = 52.0;
const PADDING: f32 = 14.0;
const MARGIN: f32 = 8.0;
const START: Point = (12.0, 12.0);
/// A wider picture scrolls, where a narrower one shrinks to fit a phone.
const WIDEST_TO_SHRINK: f32 = 760.0;

#[derive(Default)]
pub(crate) struct Graph {
    /// A step links to this, and its id.
    pub(crate) links: Option<String>,
    /// By step.
    pub(crate) marks: HashMap<String, Mark>,
    /// The arrows that a run took. With `Some`, steps that have no mark are faint.
    pub(crate) taken: Option<HashSet<(String, String)>>,
}

pub(crate) struct Mark {
    pub(crate) status: &'static str,
    pub(crate) note: String,
}

/// What a step does, and its colour.
pub(crate) fn kind_of(type_name: &str) -> (&'static str, &'static str) {
    match type_name {
        "llm" => ("Model", "model"),
        "agent" => ("Agent", "model"),
        "evaluator" => ("Model decides", "model"),
        "human" => ("Asks a person", "person"),
        "if_else" => ("Condition", "route"),
        "switch" => ("Switch", "route"),
        "loop" => ("Loop", "route"),
        "parallel" => ("Side by side", "route"),
        "workflow" => ("Workflow", "call"),
        "tool" => ("Tool", "call"),
        "retrieve" => ("Searches knowledge", "call"),
        "ingest" => ("Adds to knowledge", "call"),
        "transform" => ("Python", "data"),
        "merge" => ("Merge", "data"),
        "extract_json" => ("Extracts JSON", "data"),
        "print" => ("Text", "data"),
        "wait" => ("Wait", "data"),
        "end" => ("End", "data"),
        _ => ("Cannot run here", "data"),
    }
}

/// As much of `text` as fits `room`, and its width. The widths are about Helvetica's.
fn fitted(text: &str, size: f32, room: f32) -> (String, f32) {
    let (mut shown, mut width) = (String::new(), 0.0);
    for c in text.chars() {
        if width > room {
            return (shown + "…", width + size);
        }
        shown.push(c);
        width += size
            * match c {
                ' ' | 'i' | 'l' | 'j' | 't' | 'f' | 'r' | '.' | ',' => 0.36,
                'm' | 'w' | 'A'..='Z' => 0.78,
                '\u{2e80}'.. => 1.05,
                _ => 0.62,
            };
    }
    (shown, width)
}

struct Picture {
    size: Point,
    markup: Markup,
}

fn at((x, y): Point, markup: &Markup) -> Markup {
    html! { g transform=(format!("translate({x:.0} {y:.0})")) { (markup) } }
}

fn label(route: &Route, (words, width): &(String, f32)) -> Markup {
    let tag =
        html! { g.arrow { rect x=(-width / 2.0) y="-9" width=(width) height="18" rx="9" {} text y="4" { (words) } } };
    html! { @if !words.is_empty() { (at(route.label_at, &tag)) } }
}

fn arrow(Route { points, .. }: &Route, classes: &str) -> Markup {
    let (mut line, (end, before)) =
        (format!("M{:.0} {:.0}", points[0].0, points[0].1), (points[points.len() - 1], points[points.len() - 2]));
    let head = if end.1 > before.1 { -7.0 } else { 7.0 };
    for (at, pair) in points.windows(2).enumerate() {
        let ((x1, y1), (x2, y2)) = (pair[0], (pair[1].0, pair[1].1 + if at + 2 == points.len() { head } else { 0.0 }));
        _ = write!(line, "C{x1:.0} {0:.0} {x2:.0} {0:.0} {x2:.0} {y2:.0}", (y1 + y2) / 2.0);
    }
    html! { g class={ "arrow " (classes) } {
        path d=(line) {}
        path.head d=(format!("M{:.0} {:.0}l-4 {head}h8z", end.0, end.1)) {}
    } }
}

impl Graph {
    pub(crate) fn draw(&self, workflow: &Value) -> Markup {
        let mut document = workflow.as_object().cloned().unwrap_or_default();
        format::document::tidy(&mut document);
        let (plan, _) = Program::compile(&document);
        let outline = plan.outline();
        html! { .graph.of-run[self.taken.is_some()] tabindex="0" role="group" aria-label="The workflow's steps" {
            @if outline.nodes.is_empty() {
                p.quiet { "It has no steps yet." }
            } @else if let Some(Picture { size, markup }) = self.picture(&outline, true) {
                @let (width, height) = ((size.0 + 2.0 * MARGIN).ceil(), (size.1 + 2.0 * MARGIN).ceil());
                svg.wide[width > WIDEST_TO_SHRINK].middling[width > 460.0] width=(width) height=(height) viewBox=(format!("-{MARGIN} -{MARGIN} {width} {height}")) { (markup) }
            } @else {
                p.quiet { "It has too many links to draw." }
            }
        } }
    }

    fn picture(&self, Outline { nodes, arrows }: &Outline<'_>, has_start: bool) -> Option<Picture> {
        let start = has_start.then(|| Picture { size: START, markup: html! { circle.start cx="6" cy="6" r="5" {} } });
        let (first, repeats) =
            (usize::from(has_start), |at: usize| arrows.iter().any(|arrow| arrow.from == at && arrow.to == at));
        let boxes = nodes.iter().enumerate().map(|(at, node)| self.node(node, repeats(at)));
        let boxes: Vec<_> = start.map(Some).into_iter().chain(boxes).collect::<Option<_>>()?;
        let mut drawn = Vec::from_iter(
            has_start.then(|| (Edge { from: 0, to: 1, label_width: 0.0 }, Default::default(), "taken".to_owned())),
        );
        for Arrow { from, to, label, is_detour } in arrows.iter().filter(|arrow| arrow.from != arrow.to) {
            let (label, width) = fitted(label, 11.0, 130.0);
            let label_width = if label.is_empty() { 0.0 } else { width.round() + 12.0 };
            let is_taken = self
                .taken
                .as_ref()
                .is_some_and(|taken| taken.contains(&(nodes[*from].step.id.clone(), nodes[*to].step.id.clone())));
            let classes = [(*is_detour, "detour "), (is_taken, "taken")]
                .into_iter()
                .filter_map(|(is_so, class)| is_so.then_some(class));
            drawn.push((
                Edge { from: from + first, to: to + first, label_width },
                (label, label_width),
                classes.collect(),
            ));
        }
        let (sizes, edges): (Vec<_>, Vec<_>) =
            (boxes.iter().map(|one| one.size).collect(), drawn.iter().map(|(edge, ..)| *edge).collect());
        let layout = lay_out(&sizes, &edges)?;
        let markup = html! {
            @for (route, (.., classes)) in layout.routes.iter().zip(&drawn) { (arrow(route, classes)) }
            @for (route, (_, words, _)) in layout.routes.iter().zip(&drawn) { (label(route, words)) }
            @for (corner, one) in layout.corners.iter().zip(&boxes) { (at(*corner, &one.markup)) }
        };
        Some(Picture { size: layout.size, markup })
    }

    fn node(&self, Node { step, lanes }: &Node<'_>, repeats: bool) -> Option<Picture> {
        let (mark, (name, name_width)) = (self.marks.get(&step.id), fitted(&step.name, 13.5, 240.0));
        let notes = [Some(caption(step)), repeats.then_some("may repeat".into()), mark.map(|mark| mark.note.clone())];
        let (caption, caption_width) = fitted(
            &notes.into_iter().flatten().filter(|note| !note.is_empty()).collect::<Vec<_>>().join(" · "),
            11.0,
            240.0,
        );
        let lanes: Vec<_> = lanes.iter().map(|lane| self.picture(lane, false)).collect::<Option<_>>()?;
        let inner = lanes.iter().map(|lane| lane.size.0 + PADDING).sum::<f32>() + PADDING;
        let width = (name_width.max(caption_width) + 40.0).max(inner).max(128.0).round();
        let height = BOX_HEIGHT + lanes.iter().map(|lane| lane.size.1 + PADDING).fold(0.0, f32::max);
        let lefts = lanes.iter().scan((width - inner) / 2.0 + PADDING, |left, lane| {
            Some(std::mem::replace(left, *left + lane.size.0 + PADDING))
        });
        let face = html! {
            title { (step.name) }
            rect width=(width) height=(height) rx="10" {}
            circle cx="16" cy="18" r="4" {}
            text.name x="27" y="22" { (name) }
            text.caption x="27" y="39" { (caption) }
        };
        let markup = html! {
            g.step.frame[!lanes.is_empty()] data-kind=(kind_of(step.type_name).1) data-status=[mark.map(|mark| mark.status)] data-step=(step.id) {
                @if let Some(links) = &self.links { a href={ (links) (encoded(&step.id)) } { (face) } } @else { (face) }
            }
            @for (left, lane) in lefts.zip(&lanes) { (at((left, BOX_HEIGHT), &lane.markup)) }
        };
        Some(Picture { size: (width, height), markup })
    }
}

fn caption(step: &Step) -> String {
    match (&step.action, step.tool()) {
        (_, Some(tool)) => format!("Calls {tool}"),
        (Action::Human(_), _) if step.is_approval() => "Approval".into(),
        _ => kind_of(step.type_name).0.into(),
    }
}
