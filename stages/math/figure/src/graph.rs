//! Draws a pipeline in layers from left to right, after Sugiyama, Tagawa and Toda (1981).

use std::collections::{BTreeMap, BTreeSet};

use crate::canvas::{Anchor, Canvas, Path, Px};
use crate::markup::literal;
use crate::text;

const NAME_SIZE: f64 = 13.0;
const KIND_SIZE: f64 = 10.0;
const BOX_HEIGHT: f64 = 34.0;
const BOX_PADDING: f64 = 9.0;
const LAYER_GAP: f64 = 38.0;
const MARGIN: f64 = 10.0;
const ARROW: f64 = 6.0;
const SWEEPS: usize = 12;
const EDGE_COLOUR: &str = "#7d8894";

/// A stage, or the place where long edges cross a layer.
#[derive(Default)]
struct Vertex {
    layer: usize,
    is_stage: bool,
    y: f64,
    neighbours: [Vec<usize>; 2],
}

impl Vertex {
    fn height(&self) -> f64 {
        if self.is_stage { BOX_HEIGHT + 10.0 } else { 8.0 }
    }
}

/// The graph of `(name, kind)` stages, with an edge `(from, to)` for each input.
///
/// Each box has its position in `data-stage`, and each edge its two in `data-from` and `data-to`, so a page can mark them.
pub fn graph(nodes: &[(String, String)], edges: &[(usize, usize)]) -> String {
    let edges: BTreeSet<(usize, usize)> = edges.iter().copied().filter(|&(a, b)| a.max(b) < nodes.len()).collect();
    let (mut vertices, routes) = route(&assign_layers(nodes.len(), &edges), &edges);
    let mut layers = vec![Vec::new(); vertices.iter().map(|vertex| vertex.layer + 1).max().unwrap_or(0)];
    for (i, vertex) in vertices.iter().enumerate() {
        layers[vertex.layer].push(i);
    }
    for sweep in 0..2 * SWEEPS {
        // The first sweeps look one way and find the order. The rest look both ways and straighten the edges.
        let sides = if sweep < SWEEPS { sweep % 2..sweep % 2 + 1 } else { 0..2 };
        for step in 0..layers.len() {
            let layer = if sweep % 2 == 0 { step } else { layers.len() - 1 - step };
            settle(&mut vertices, &mut layers[layer], sides.clone());
        }
    }
    draw(nodes, &vertices, &routes, layers.len())
}

/// Each stage goes just after its last input, and a source just before its first user.
fn assign_layers(count: usize, edges: &BTreeSet<(usize, usize)>) -> Vec<usize> {
    let users = |from| edges.range((from, 0)..(from + 1, 0)).map(|edge| edge.1);
    let mut layers = vec![0; count];
    let mut waiting = vec![0; count];
    for edge in edges.iter() {
        waiting[edge.1] += 1;
    }
    let sources: Vec<usize> = (0..count).filter(|&stage| waiting[stage] == 0).collect();
    let mut ready = sources.clone();
    while let Some(from) = ready.pop() {
        for to in users(from) {
            layers[to] = layers[to].max(layers[from] + 1);
            waiting[to] -= 1;
            if waiting[to] == 0 {
                ready.push(to);
            }
        }
    }
    for source in sources {
        layers[source] = users(source).map(|to| layers[to] - 1).min().unwrap_or(0);
    }
    layers
}

/// Cuts edges into steps of one layer. Long edges run together from or to their busier end. Also gives the
/// vertices along each edge.
fn route(layers: &[usize], edges: &BTreeSet<(usize, usize)>) -> (Vec<Vertex>, Vec<Vec<usize>>) {
    let mut vertices: Vec<Vertex> =
        layers.iter().map(|&layer| Vertex { layer, is_stage: true, ..Vertex::default() }).collect();
    let mut long_edges = vec![[0, 0]; layers.len()];
    for &(from, to) in edges.iter().filter(|&&(from, to)| layers[to] > layers[from] + 1) {
        long_edges[from][1] += 1;
        long_edges[to][0] += 1;
    }
    let mut crossings = BTreeMap::new();
    let mut routes = Vec::new();
    for &(from, to) in edges.iter().filter(|&&(from, to)| layers[to] > layers[from]) {
        let bundle = if long_edges[from][1] >= long_edges[to][0] { (from, true) } else { (to, false) };
        let mut route = vec![from];
        for layer in layers[from] + 1..layers[to] {
            let crossing = *crossings.entry((bundle, layer)).or_insert_with(|| {
                vertices.push(Vertex { layer, ..Vertex::default() });
                vertices.len() - 1
            });
            route.push(crossing);
        }
        route.push(to);
        routes.push(route);
    }
    let steps = BTreeSet::from_iter(routes.iter().flat_map(|route| route.windows(2)).map(|step| (step[0], step[1])));
    for (from, to) in steps {
        vertices[from].neighbours[1].push(to);
        vertices[to].neighbours[0].push(from);
    }
    (vertices, routes)
}

/// Moves each vertex of a layer as near to its neighbours' mean height as the others leave room for.
fn settle(vertices: &mut [Vertex], layer: &mut [usize], sides: std::ops::Range<usize>) {
    for &i in &*layer {
        let heights: Vec<f64> =
            vertices[i].neighbours[sides.clone()].iter().flatten().map(|&j| vertices[j].y).collect();
        if !heights.is_empty() {
            vertices[i].y = heights.iter().sum::<f64>() / heights.len() as f64;
        }
    }
    if sides.len() == 1 {
        layer.sort_by(|&a, &b| vertices[a].y.total_cmp(&vertices[b].y));
    }
    // Vertices that would overlap are pooled, and a pool is shifted as one by the mean that its members ask for.
    let mut pools = Vec::<(f64, usize)>::new();
    let mut offsets = Vec::new();
    let mut filled = 0.0;
    for &i in &*layer {
        let offset = filled + 0.5 * vertices[i].height();
        offsets.push(offset);
        filled += vertices[i].height();
        let mut sum = vertices[i].y - offset;
        let mut count = 1;
        while let Some((above_sum, above_count)) =
            pools.pop_if(|(total, members)| *total / *members as f64 > sum / count as f64)
        {
            sum += above_sum;
            count += above_count;
        }
        pools.push((sum, count));
    }
    let shifts = pools.iter().flat_map(|&(sum, count)| std::iter::repeat_n(sum / count as f64, count));
    for ((&i, offset), shift) in layer.iter().zip(offsets).zip(shifts) {
        vertices[i].y = offset + shift;
    }
}

fn draw(nodes: &[(String, String)], vertices: &[Vertex], routes: &[Vec<usize>], layers: usize) -> String {
    let mut widths = vec![0.0_f64; layers];
    for ((name, kind), vertex) in nodes.iter().zip(vertices) {
        let width = (NAME_SIZE * text::width(&literal(name))).max(KIND_SIZE * text::width(&literal(kind)));
        widths[vertex.layer] = widths[vertex.layer].max((width + 2.0 * BOX_PADDING).ceil());
    }
    let mut lefts = vec![MARGIN];
    for width in &widths {
        lefts.push(lefts[lefts.len() - 1] + width + LAYER_GAP);
    }
    let top = vertices.iter().map(|vertex| vertex.y - 0.5 * vertex.height()).fold(f64::INFINITY, f64::min) - MARGIN;
    let bottom = vertices.iter().map(|vertex| vertex.y + 0.5 * vertex.height() - top).fold(0.0, f64::max);

    let mut canvas = Canvas::default();
    for route in routes {
        let right = |vertex: &Vertex| [lefts[vertex.layer] + widths[vertex.layer], vertex.y - top];
        let mut edge = Path::default();
        edge.step('M', right(&vertices[route[0]]));
        for step in route.windows(2) {
            let start = right(&vertices[step[0]]);
            let to = &vertices[step[1]];
            let end = [lefts[to.layer] - if to.is_stage { ARROW } else { 0.0 }, to.y - top];
            let middle = 0.5 * (start[0] + end[0]);
            edge.step('C', [middle, start[1]]).step(' ', [middle, end[1]]).step(' ', end);
            if !to.is_stage {
                edge.step('L', right(to));
            }
        }
        let ends = format!(r#" data-from="{}" data-to="{}""#, route[0], route[route.len() - 1]);
        canvas.stroke(&edge, EDGE_COLOUR, 1.0, &ends);
    }
    for (position, ((name, kind), vertex)) in nodes.iter().zip(vertices).enumerate() {
        canvas.raw(format_args!(r#"<g data-stage="{position}">"#));
        let left = lefts[vertex.layer];
        let width = widths[vertex.layer];
        let y = vertex.y - top;
        if !vertex.neighbours[0].is_empty() {
            let mut arrow = Path::default();
            arrow.polygon([[left, y], [left - ARROW, y - 3.0], [left - ARROW, y + 3.0]]);
            canvas.path(&arrow, format_args!(r#"fill="{EDGE_COLOUR}""#));
        }
        let fill = if vertex.neighbours[0].is_empty() { "#fdf3dc" } else { "#eaf3fa" };
        canvas.raw(format_args!(
            r##"<rect x="{left}" y="{}" width="{width}" height="{BOX_HEIGHT}" rx="5" fill="{fill}" stroke="#566573"/>"##,
            Px(y - 0.5 * BOX_HEIGHT)
        ));
        canvas.label(&literal(name), [left + 0.5 * width, y - 1.5], NAME_SIZE, Anchor::MIDDLE);
        canvas.coloured_label(&literal(kind), [left + 0.5 * width, y + 11.5], KIND_SIZE, Anchor::MIDDLE, "#4d5a66");
        canvas.raw("</g>");
    }
    canvas.finish((lefts[layers] - LAYER_GAP).max(0.0) + MARGIN, bottom + MARGIN, "The pipeline's stages")
}
