//! Places boxes in layers from top to bottom, and routes arrows between them.
//!
//! Boxes take every other layer. An arrow has a waypoint in each layer that it crosses, the first of which makes room for
//! its label, so that no arrow runs through a box. One that leads back is laid out as though it led forward.

const GAP: f32 = 22.0;
const BETWEEN_LAYERS: f32 = 32.0;
const BETWEEN_LAYERS_WITH_A_LABEL: f32 = 60.0;
const SWEEPS: usize = 12;
const MOST_WAYPOINTS: usize = 20_000;

pub(super) type Point = (f32, f32);

#[derive(Debug, Clone, Copy)]
pub(super) struct Edge {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) label_width: f32,
}

#[derive(Default)]
pub(super) struct Layout {
    pub(super) size: Point,
    /// Each box's top left corner.
    pub(super) corners: Vec<Point>,
    pub(super) routes: Vec<Route>,
}

pub(super) struct Route {
    pub(super) points: Vec<Point>,
    pub(super) label_at: Point,
}

/// A box or a waypoint. `x` is its middle.
#[derive(Default)]
struct Item {
    size: Point,
    layer: usize,
    x: f32,
    above: Vec<usize>,
    below: Vec<usize>,
}

/// The boxes in an order in which only arrows that close a circle lead back.
fn forward_order(boxes: usize, edges: &[Edge]) -> Vec<usize> {
    let mut targets = vec![Vec::new(); boxes];
    edges.iter().rev().for_each(|edge| targets[edge.from].push(edge.to));
    let (mut seen, mut finished) = (vec![false; boxes], Vec::new());
    for root in 0..boxes {
        let mut path = Vec::from_iter((!std::mem::replace(&mut seen[root], true)).then_some(root));
        while let Some(&last) = path.last() {
            match targets[last].pop() {
                Some(next) => path.extend((!std::mem::replace(&mut seen[next], true)).then_some(next)),
                None => finished.extend(path.pop()),
            }
        }
    }
    finished.into_iter().rev().collect()
}

/// `None` if it is too tangled to draw. No edge may lead from a box to itself.
pub(super) fn lay_out(sizes: &[Point], edges: &[Edge]) -> Option<Layout> {
    let mut turn = vec![0; sizes.len()];
    forward_order(sizes.len(), edges).into_iter().enumerate().for_each(|(at, id)| turn[id] = at);
    let ends = |edge: &Edge| if turn[edge.from] < turn[edge.to] { (edge.from, edge.to) } else { (edge.to, edge.from) };
    let mut items: Vec<_> = sizes.iter().map(|&size| Item { size, ..Item::default() }).collect();
    let mut in_order: Vec<_> = edges.iter().map(ends).collect();
    in_order.sort_by_key(|(top, _)| turn[*top]);
    in_order.into_iter().for_each(|(top, bottom)| items[bottom].layer = items[bottom].layer.max(items[top].layer + 2));

    let mut chains = Vec::new();
    for edge in edges {
        let (top, bottom) = ends(edge);
        let crossed = items[top].layer + 1..items[bottom].layer;
        let labelled = if top == edge.from { crossed.start } else { crossed.end - 1 };
        let chain: Vec<_> = [top].into_iter().chain(items.len()..items.len() + crossed.len()).chain([bottom]).collect();
        items.extend(crossed.map(|layer| Item {
            size: (if layer == labelled { edge.label_width } else { 0.0 }, 0.0),
            layer,
            ..Item::default()
        }));
        for pair in chain.windows(2) {
            items[pair[0]].below.push(pair[1]);
            items[pair[1]].above.push(pair[0]);
        }
        chains.push(chain);
        if items.len() > MOST_WAYPOINTS {
            return None;
        }
    }
    let mut layers = vec![Vec::new(); items.iter().map(|item| item.layer + 1).max()?];
    (0..items.len()).for_each(|id| layers[items[id].layer].push(id));
    untangle(&mut items, &mut layers);
    straighten(&mut items, &layers, sizes.len());
    Some(finish(&items, &layers, sizes.len(), edges.iter().zip(&chains)))
}

fn mean(items: &[Item], of: &[usize]) -> Option<f32> {
    (!of.is_empty()).then(|| of.iter().map(|id| items[*id].x).sum::<f32>() / of.len() as f32)
}

/// Orders each layer by where its items' neighbours are, going down and up in turn, and last down.
fn untangle(items: &mut [Item], layers: &mut [Vec<usize>]) {
    for sweep in 0..5 {
        for step in 0..layers.len() {
            let is_down = sweep % 2 == 0;
            let layer = &mut layers[if is_down { step } else { layers.len() - 1 - step }];
            let pull = |id: &usize| {
                mean(items, if is_down { &items[*id].above } else { &items[*id].below }).unwrap_or(items[*id].x)
            };
            layer.sort_by(|a, b| pull(a).total_cmp(&pull(b)));
            let middle = (layer.len() as f32 - 1.0) / 2.0;
            layer.iter().enumerate().for_each(|(at, id)| items[*id].x = at as f32 - middle);
        }
    }
}

/// Moves each layer's items as near to their neighbours as their order and widths allow.
fn straighten(items: &mut [Item], layers: &[Vec<usize>], boxes: usize) {
    for sweep in 0..=SWEEPS {
        for step in 0..layers.len() {
            let is_down = sweep % 2 == 0;
            let layer = &layers[if is_down { step } else { layers.len() - 1 - step }];
            // Runs of items that touch: their weight, the weighted sum of where each wants the layer to start, and their count.
            let (mut runs, mut offsets, mut end) = (Vec::<(f32, f32, usize)>::new(), Vec::new(), 0.0);
            for &id in layer {
                let Item { size, above, below, x, .. } = &items[id];
                let neighbours = if is_down { above } else { below };
                let offset = end + size.0 / 2.0;
                let weight = if id >= boxes && neighbours.iter().all(|other| *other >= boxes) { 0.5 } else { 1.0 };
                let mut run = (weight, weight * (mean(items, neighbours).unwrap_or(*x) - offset), 1);
                while let Some(before) = runs.pop_if(|before| before.1 / before.0 > run.1 / run.0) {
                    run = (before.0 + run.0, before.1 + run.1, before.2 + run.2);
                }
                runs.push(run);
                offsets.push(offset);
                end += size.0 + GAP;
            }
            let starts = runs.into_iter().flat_map(|(weight, sum, count)| std::iter::repeat_n(sum / weight, count));
            layer.iter().zip(starts.zip(offsets)).for_each(|(id, (start, offset))| items[*id].x = start + offset);
        }
    }
}

fn finish<'e>(
    items: &[Item],
    layers: &[Vec<usize>],
    boxes: usize,
    chains: impl Iterator<Item = (&'e Edge, &'e Vec<usize>)>,
) -> Layout {
    let left = items.iter().map(|item| item.x - item.size.0 / 2.0).fold(f32::MAX, f32::min);
    let right = items.iter().map(|item| item.x + item.size.0 / 2.0).fold(f32::MIN, f32::max);
    let mut tops = vec![0.0];
    for (at, layer) in layers.iter().enumerate() {
        let height = match at % 2 {
            0 => layer.iter().map(|id| items[*id].size.1).fold(0.0, f32::max),
            _ if layer.iter().any(|id| items[*id].size.0 > 0.0) || layer.len() > 2 => BETWEEN_LAYERS_WITH_A_LABEL,
            _ => BETWEEN_LAYERS,
        };
        tops.push(tops[at] + height);
    }
    // A box's arrows are spread along its side, in the order in which they go on.
    let port = |of: &Item, all: &[usize], towards: usize| {
        let before = all.iter().filter(|other| items[**other].x < items[towards].x).count() as f32;
        of.x - left + (before - (all.len() as f32 - 1.0) / 2.0) * (of.size.0 / all.len() as f32).min(28.0)
    };
    let route = |(edge, chain): (&Edge, &Vec<usize>)| {
        let (top, bottom, waypoints) = (&items[chain[0]], &items[chain[chain.len() - 1]], &chain[1..chain.len() - 1]);
        let start = port(top, &top.below, waypoints[0]);
        let middle = |item: &Item| (item.x - left, (tops[item.layer] + tops[item.layer + 1]) / 2.0);
        let label_at = middle(&items[waypoints[if chain[0] == edge.from { 0 } else { waypoints.len() - 1 }]]);
        let mut points = vec![(start, tops[top.layer] + top.size.1), (start, tops[top.layer + 1])];
        for item in waypoints.iter().map(|id| &items[*id]) {
            match item.layer % 2 {
                0 => points.extend([tops[item.layer], tops[item.layer + 1]].map(|y| (item.x - left, y))),
                _ => points.extend((item.size.0 > 0.0).then(|| middle(item))),
            }
        }
        points.push((port(bottom, &bottom.above, waypoints[waypoints.len() - 1]), tops[bottom.layer]));
        points.dedup();
        if chain[0] != edge.from {
            points.reverse();
        }
        Route { points, label_at }
    };
    let corners = items[..boxes].iter().map(|item| (item.x - left - item.size.0 / 2.0, tops[item.layer])).collect();
    Layout { size: (right - left, tops[layers.len()]), corners, routes: chains.map(route).collect() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_box_is_on_another_and_no_arrow_passes_through_one(
            sizes in prop::collection::vec((40f32..300.0, 20f32..200.0), 12),
            links in prop::collection::vec((0..12usize, 0..12usize, 0f32..90.0), 0..25),
        ) {
            let edges: Vec<_> = links.into_iter().filter(|(from, to, _)| from != to).map(|(from, to, label_width)| Edge { from, to, label_width }).collect();
            let Layout { corners, routes, .. } = lay_out(&sizes, &edges).unwrap();
            let within = |(x, y): Point, margin: f32| {
                let is_in = |(corner, size): (&Point, &Point)| (corner.0..corner.0 + size.0).contains(&x) && (corner.1 - margin..corner.1 + size.1 + margin).contains(&y);
                corners.iter().zip(&sizes).enumerate().filter(|(_, one)| is_in(*one)).map(|(id, _)| id).collect::<Vec<_>>()
            };
            for (id, (x, y)) in corners.iter().enumerate() {
                prop_assert_eq!(within((x + 0.1, y + 1.0), 0.0), [id]);
            }
            for (edge, Route { points, .. }) in edges.iter().zip(routes) {
                prop_assert_eq!((within(points[0], 0.1), within(points[points.len() - 1], 0.1)), (vec![edge.from], vec![edge.to]));
                for pair in points.windows(2) {
                    prop_assert!(within(((pair[0].0 + pair[1].0) / 2.0, (pair[0].1 + pair[1].1) / 2.0), -0.1).is_empty());
                }
            }
        }
    }
}
