//! A workflow as a picture. A loop or a parallel is a frame around the pictures of its lanes.

mod arrows;
mod layout;
mod shapes;

use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use synapse_base::json::Object;
use synapse_workflow::Program;
use synapse_workflow::editing::LinkId;
use synapse_workflow::format::outline::{Arrow, Node, Outline};
use synapse_workflow::format::{Step, StepType, Way, document};

use self::layout::{Edge, Point, Size, lay_out};
use self::shapes::{FittedText, moved_to};
use crate::{step_types, ui};

const BOX_HEIGHT: f32 = 52.0;
const NARROWEST_BOX: f32 = 128.0;
/// A box is this much wider than its texts.
const ROOM_BESIDE_TEXT: f32 = 40.0;
const NAME_FONT_SIZE: f32 = 13.5;
const SMALL_FONT_SIZE: f32 = 11.0;
const WIDEST_BOX_TEXT: f32 = 240.0;
const WIDEST_ARROW_TEXT: f32 = 130.0;
const DOT: Size = Size { width: 12.0, height: 12.0 };
/// The space around each lane of a frame.
const PADDING: f32 = 14.0;
/// The space around the whole picture.
const MARGIN: f32 = 8.0;
/// A wider picture scrolls, where a narrower one shrinks to fit a phone.
const WIDEST_TO_SHRINK: f32 = 760.0;
const NARROWEST_MIDDLING: f32 = 460.0;

/// What to show on a workflow's picture, apart from the workflow itself.
#[derive(Default)]
pub(crate) struct Graph {
    /// If this is set, each step links to this address followed by the step's id.
    pub(crate) link_prefix: Option<String>,
    /// The marks, by the id of their step.
    pub(crate) marks: HashMap<String, Mark>,
    /// The arrows that a run took. If this is set, the steps that have no mark are faint.
    pub(crate) taken: Option<HashSet<StepLink>>,
}

pub(crate) struct Mark {
    /// The style sheet colours the step by this.
    pub(crate) status: &'static str,
    pub(crate) note: String,
}

/// The ids of the steps at the two ends of an arrow.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct StepLink {
    pub(crate) from: String,
    pub(crate) to: String,
}

struct Picture {
    size: Size,
    markup: Markup,
}

/// An arrow that has yet to be routed.
struct Connector {
    edge: Edge,
    label: Markup,
    classes: String,
}

/// Where a click on a link leads, and what a screen reader says of it.
pub(crate) struct Handle {
    pub(crate) address: String,
    pub(crate) title: String,
}

struct Painter<'g> {
    graph: &'g Graph,
    /// If this is set, the picture is for editing: each link has a handle, and so has each place for a new one.
    handle_of: Option<&'g dyn Fn(&LinkId) -> Handle>,
}

impl Graph {
    pub(crate) fn draw(&self, mut workflow: Object) -> Markup {
        document::tidy(&mut workflow);
        let (program, _) = Program::compile(&workflow);
        Painter { graph: self, handle_of: None }.draw(&program)
    }

    pub(crate) fn draw_to_edit(&self, program: &Program, handle_of: &dyn Fn(&LinkId) -> Handle) -> Markup {
        Painter { graph: self, handle_of: Some(handle_of) }.draw(program)
    }
}

impl Painter<'_> {
    fn draw(&self, program: &Program) -> Markup {
        let outline = program.outline();
        html! {
            .graph.of-run[self.graph.taken.is_some()] tabindex="0" role="group" aria-label="The workflow's steps" {
                @if outline.nodes.is_empty() && self.handle_of.is_none() {
                    p.quiet { "It has no steps yet." }
                } @else if let Some(picture) = self.draw_outline(&outline, Some(LinkId::start())) {
                    (svg(&picture))
                } @else {
                    p.quiet { "It has too many links to draw." }
                    (self.list_of_steps(program))
                }
            }
        }
    }

    /// Each step's own page has its links, so a workflow can be edited without its picture.
    fn list_of_steps(&self, program: &Program) -> Markup {
        html! {
            ul {
                @for step in program.steps() {
                    li { (self.linked(step, html! { (step.name) })) }
                }
            }
        }
    }

    /// If there is a link to its `start`, the outline is drawn below a dot.
    fn draw_outline(&self, outline: &Outline<'_>, start: Option<LinkId>) -> Option<Picture> {
        let mut boxes = Vec::from_iter(start.as_ref().map(|_| dot("start")));
        let first_box = boxes.len();
        let repeating: HashSet<_> = outline.arrows.iter().filter_map(|it| it.to.filter(|to| *to == it.from)).collect();
        for (position, node) in outline.nodes.iter().enumerate() {
            boxes.push(self.draw_node(node, &self.caption(node.step, repeating.contains(&position)))?);
        }
        let mut box_for = |position: Option<usize>| match position {
            Some(position) => first_box + position,
            None => {
                boxes.push(dot("finish"));
                boxes.len() - 1
            }
        };
        let mut connectors = Vec::new();
        if let Some(link) = start {
            let is_a_new_branch = outline.nodes.is_empty() && matches!(link.way, Way::Lane(1..));
            let label = if is_a_new_branch { "branch" } else { "" };
            let to = box_for((!outline.nodes.is_empty()).then_some(0));
            connectors.push(self.connector((0, to), label, &link, "taken".into()));
        }
        for line in if self.handle_of.is_some() { arrows::to_edit(outline) } else { arrows::to_read(outline) } {
            let Arrow { from, way, to, .. } = line.arrow;
            let link = LinkId::new(&outline.nodes[*from].step.id, way.clone());
            let classes = self.arrow_classes(line.arrow, &outline.nodes);
            connectors.push(self.connector((first_box + from, box_for(*to)), &line.label, &link, classes));
        }
        arrange(&boxes, &connectors)
    }

    fn connector(&self, (from, to): (usize, usize), label: &str, link: &LinkId, classes: String) -> Connector {
        let text = FittedText::new(label, SMALL_FONT_SIZE, WIDEST_ARROW_TEXT);
        let (label, label_width) = match self.handle_of {
            Some(handle_of) => shapes::handle(&text, &handle_of(link)),
            None => shapes::arrow_label(&text),
        };
        Connector { edge: Edge { from, to, label_width }, label, classes }
    }

    fn arrow_classes(&self, arrow: &Arrow, nodes: &[Node<'_>]) -> String {
        let mut classes = String::new();
        if arrow.way.is_for_trouble() {
            classes.push_str("detour ");
        }
        if let Some((taken, to)) = self.graph.taken.as_ref().zip(arrow.to) {
            let link = StepLink { from: nodes[arrow.from].step.id.clone(), to: nodes[to].step.id.clone() };
            if taken.contains(&link) {
                classes.push_str("taken");
            }
        }
        classes
    }

    /// Returns the line below a step's name.
    fn caption(&self, step: &Step, may_repeat: bool) -> String {
        let mut parts = vec![what_it_does(step)];
        if may_repeat {
            parts.push("may repeat".into());
        }
        if let Some(mark) = self.graph.marks.get(&step.id).filter(|mark| !mark.note.is_empty()) {
            parts.push(mark.note.clone());
        }
        parts.join(" · ")
    }

    fn draw_node(&self, node: &Node<'_>, caption: &str) -> Option<Picture> {
        let step = node.step;
        let lanes = self.draw_lanes(node)?;
        let name = FittedText::new(&step.name, NAME_FONT_SIZE, WIDEST_BOX_TEXT);
        let caption = FittedText::new(caption, SMALL_FONT_SIZE, WIDEST_BOX_TEXT);
        let text_width = name.width.max(caption.width) + ROOM_BESIDE_TEXT;
        let lanes_width = lanes.iter().map(|lane| lane.size.width + PADDING).sum::<f32>() + PADDING;
        let lanes_height = lanes.iter().map(|lane| lane.size.height + PADDING).fold(0.0, f32::max);
        let width = text_width.max(lanes_width).max(NARROWEST_BOX).round();
        let height = BOX_HEIGHT + lanes_height;

        let face = html! {
            title { (step.name) }
            rect width=(width) height=(height) rx="10" {}
            circle cx="16" cy="18" r="4" {}
            text.name x="27" y="22" { (name.text) }
            text.caption x="27" y="39" { (caption.text) }
        };
        let family: &str = step_types::look(step.step_type).family.into();
        let status = self.graph.marks.get(&step.id).map(|mark| mark.status);
        let markup = html! {
            g.step.frame[!lanes.is_empty()] data-kind=(family) data-status=[status] data-step=(step.id) {
                (self.linked(step, face))
            }
            (side_by_side(&lanes, (width - lanes_width) / 2.0 + PADDING))
        };
        Some(Picture { size: Size { width, height }, markup })
    }

    fn draw_lanes(&self, node: &Node<'_>) -> Option<Vec<Picture>> {
        if self.handle_of.is_none() {
            let with_steps = node.lanes.iter().filter(|lane| !lane.nodes.is_empty());
            return with_steps.map(|lane| self.draw_outline(lane, None)).collect();
        }
        let new_branch = (node.step.step_type == StepType::Parallel).then(Outline::default);
        let lanes = node.lanes.iter().chain(&new_branch).enumerate();
        lanes.map(|(index, lane)| self.draw_outline(lane, Some(LinkId::new(&node.step.id, Way::Lane(index))))).collect()
    }

    fn linked(&self, step: &Step, face: Markup) -> Markup {
        match &self.graph.link_prefix {
            Some(prefix) => html! { a href={ (prefix) (ui::encoded(&step.id)) } { (face) } },
            None => face,
        }
    }
}

fn dot(class: &str) -> Picture {
    Picture { size: DOT, markup: html! { circle class=(class) cx="6" cy="6" r="5" {} } }
}

fn what_it_does(step: &Step) -> String {
    match step.tool() {
        Some(tool) => format!("Calls {tool}"),
        None => step_types::label_of(step).into(),
    }
}

/// Puts the lanes of a frame in a row that starts at `left`.
fn side_by_side(lanes: &[Picture], mut left: f32) -> Markup {
    let mut placed = Vec::new();
    for lane in lanes {
        placed.push(moved_to(Point { x: left, y: BOX_HEIGHT }, &lane.markup));
        left += lane.size.width + PADDING;
    }
    html! {
        @for lane in placed { (lane) }
    }
}

fn arrange(boxes: &[Picture], connectors: &[Connector]) -> Option<Picture> {
    let sizes: Vec<Size> = boxes.iter().map(|picture| picture.size).collect();
    let edges: Vec<Edge> = connectors.iter().map(|connector| connector.edge).collect();
    let layout = lay_out(&sizes, &edges)?;
    // What comes later is drawn on top, so no arrow hides a label or a box.
    let markup = html! {
        @for (route, connector) in layout.routes.iter().zip(connectors) {
            (shapes::arrow(route, &connector.classes))
        }
        @for (route, connector) in layout.routes.iter().zip(connectors) {
            @if connector.edge.label_width > 0.0 { (moved_to(route.label_at, &connector.label)) }
        }
        @for (corner, picture) in layout.corners.iter().zip(boxes) {
            (moved_to(*corner, &picture.markup))
        }
    };
    Some(Picture { size: layout.size, markup })
}

fn svg(picture: &Picture) -> Markup {
    let width = (picture.size.width + 2.0 * MARGIN).ceil();
    let height = (picture.size.height + 2.0 * MARGIN).ceil();
    let view_box = format!("-{MARGIN} -{MARGIN} {width} {height}");
    let is_wide = width > WIDEST_TO_SHRINK;
    let is_middling = width > NARROWEST_MIDDLING;
    html! {
        svg.wide[is_wide].middling[is_middling] width=(width) height=(height) viewBox=(view_box) {
            (picture.markup)
        }
    }
}
