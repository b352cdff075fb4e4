//! Draws figures and reads the pictures back.

use cutflow_figure::*;
use resvg::tiny_skia::Pixmap;

fn figure(points: Vec<Point>) -> Figure {
    let main = Panel { series: vec![Series::new("", Shape::Points, Colour::RED, points)], ..Panel::default() };
    Figure { main, ..Figure::default() }
}

/// The pixels of a colour, in the SVG's units.
fn pixels(svg: &str, colour: [u8; 3]) -> Vec<[f64; 2]> {
    let picture = Pixmap::decode_png(&to_png(svg).unwrap()).unwrap();
    let found = picture.data().chunks(4).enumerate().filter(|(_, pixel)| pixel[..3] == colour);
    let width = picture.width() as usize;
    found.map(|(i, _)| [((i % width) as f64 + 0.5) / 3.0, ((i / width) as f64 + 0.5) / 3.0]).collect()
}

const RED: [u8; 3] = [0xd5, 0x5e, 0x00];

fn centre(pixels: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|i| pixels.iter().map(|pixel| pixel[i]).sum::<f64>() / pixels.len() as f64)
}

#[test]
fn a_point_lands_in_proportion_on_linear_and_log_axes() {
    let at = |x, y| {
        let mut figure = figure(vec![Point::new(x, y)]);
        figure.x.range = [Some(0.0), Some(10.0)];
        figure.main.y = Axis { range: [Some(1.0), Some(1e4)], log: true, ..Axis::default() };
        centre(&pixels(&figure.to_svg(), RED))
    };
    let [low, middle, high] = [at(1.0, 10.0), at(3.0, 100.0), at(9.0, 1000.0)];
    assert!(((middle[0] - low[0]) / (high[0] - low[0]) - 0.25).abs() < 0.002);
    assert!(((middle[1] - low[1]) / (high[1] - low[1]) - 0.5).abs() < 0.002);
    assert!(high[0] > low[0] && high[1] < low[1]);
}

#[test]
fn the_legend_makes_room_for_itself_above_a_flat_histogram() {
    let bins = (0..20).map(|i| Point::bin([i.into(), (i + 1).into()], 10.0)).collect();
    let mut figure = figure(bins);
    (figure.main.series[0].shape, figure.main.series[0].binned) = (Shape::Steps, true);
    figure.main.series.push(Series::new("a long entry", Shape::Points, Colour::BLUE, Vec::new()));
    let svg = figure.to_svg();
    let top = pixels(&svg, RED).iter().map(|pixel| pixel[1]).fold(f64::INFINITY, f64::min);
    assert!(centre(&pixels(&svg, [0x00, 0x72, 0xb2]))[1] + 9.0 < top);
}

#[test]
fn the_legend_stays_out_from_between_rows_of_points() {
    let row = |y: f64| (0..6).map(move |x| Point::new(x.into(), y));
    let mut figure = figure(row(0.0).collect());
    figure.main.series.push(Series::new("", Shape::Points, Colour::RED, row(1.0).collect()));
    figure.main.series.push(Series::new("an entry", Shape::Points, Colour::BLUE, Vec::new()));
    let svg = figure.to_svg();
    let top = pixels(&svg, RED).iter().map(|pixel| pixel[1]).fold(f64::INFINITY, f64::min);
    assert!(centre(&pixels(&svg, [0x00, 0x72, 0xb2]))[1] < top);
}

#[test]
fn a_lines_label_keeps_away_from_points() {
    let mut figure = figure(vec![Point::new(0.0, 0.0), Point::new(0.9, 0.47), Point::new(1.0, 1.0)]);
    figure.main.marks.push(Mark { label: "cuts".into(), colour: Colour::GREEN, ..Mark::horizontal(0.5, Dash::Dotted) });
    figure.main.series[0].points.push(Point::new(0.9, 0.53));
    let svg = figure.to_svg();
    let label = svg.lines().find(|line| line.contains(">cuts<")).unwrap();
    let start: f64 = label.split(' ').nth(5).unwrap().parse().unwrap();
    assert!(start < 0.5 * 480.0, "{start}");
}

#[test]
fn of_two_numbers_that_would_touch_the_strip_keeps_its_own() {
    let mut figure = figure(vec![Point::new(7.0, 5.0)]);
    figure.main.y.range = [Some(0.0), Some(10.0)];
    assert!(figure.to_svg().contains(">0</text>"));
    figure.lower = Some(Panel { y: Axis { range: [Some(0.5), Some(1.5)], ..Axis::default() }, ..Panel::default() });
    assert!(!figure.to_svg().contains(">0</text>") && figure.to_svg().contains(">1.5</text>"));
}

#[test]
fn a_crowd_of_dots_has_no_holes() {
    let lattice = (0..250_000)
        .map(|i| Point::new((f64::from(i) * 0.754_877_666).fract(), (f64::from(i) * 0.569_840_291).fract()));
    let mut figure = figure(lattice.collect());
    figure.main.series[0].shape = Shape::Dots;
    (figure.x.range, figure.main.y.range) = ([Some(-1.0), Some(2.0)], [Some(-1.0), Some(2.0)]);
    let svg = figure.to_svg();
    let ink = pixels(&svg, RED);
    let [x, y] = centre(&ink);
    let core =
        ink.iter().filter(|pixel| (-40.0..40.0).contains(&(pixel[0] - x)) && (-40.0..40.0).contains(&(pixel[1] - y)));
    assert!(core.count() as f64 > 0.99 * 240.0 * 240.0 && svg.len() < 30_000);
}

#[test]
fn every_format_gives_the_same_bytes_twice() {
    let mut figure = figure(vec![Point::new(1.0, 2.0).with_error(0.5), Point::new(2.0, 3.0)]);
    figure.x.label = r"$m(\pi^+\pi^-)$ [GeV/$c^2$] 質量".into();
    let svg = grid(&[("a".into(), figure.to_svg()), ("b".into(), figure.to_svg())]);
    assert_eq!(figure.to_svg(), figure.to_svg());
    assert_eq!(to_png(&svg).unwrap(), to_png(&svg).unwrap());
    assert!((0..5).all(|_| to_pdf(&svg).unwrap() == to_pdf(&svg).unwrap()));
    assert!(to_pdf(&svg).unwrap().starts_with(b"%PDF"));
}

#[test]
fn labels_stay_text() {
    let hostile = "</text><script>\"&\u{1}_%";
    let mut figure = figure(Vec::new());
    (figure.title, figure.x.label, figure.notes) = (hostile.into(), hostile.into(), vec![hostile.into()]);
    let stages = graph(&[(hostile.into(), hostile.into())], &[]);
    for svg in [grid(&[(hostile.into(), figure.to_svg())]), stages] {
        assert!(!svg.contains("<script") && svg.contains("&lt;script&gt;&quot;&amp; _%"));
        to_png(&svg).unwrap();
    }
}

#[test]
fn any_numbers_give_a_valid_figure() {
    let values = [0.0, -1.0, 1e-310, 1.0, 1.0 + 1e-15, 1e299, f64::MAX, f64::NEG_INFINITY, f64::NAN];
    for (i, &a) in values.iter().enumerate() {
        for (j, &b) in values.iter().enumerate() {
            let mut figure = figure(vec![Point::bin([a, b], a).with_error(b), Point::new(b, b)]);
            figure.main.series[0].shape = [Shape::Joined, Shape::Filled, Shape::Line, Shape::Hatched][(i + j) % 4];
            figure.main.series[0].boxes = figure.main.series[0].points.clone();
            for log in [false, true] {
                (figure.x.log, figure.main.y.log) = (log, log);
                let svg = figure.to_svg();
                assert!(!svg.contains("NaN") && !svg.contains("inf") && svg.len() < 100_000, "{a} and {b}");
            }
        }
    }
}

#[test]
fn a_grid_shows_figures_of_other_programs() {
    let foreign = r##"<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg" width="100" height="50">
        <rect width="100" height="50" fill="#d55e00"/></svg>"##;
    let svg = grid(&[("left".into(), foreign.into()), ("right".into(), foreign.into())]);
    assert_eq!(pixels(&svg, RED).len(), 2 * 300 * 150);
    assert!(to_png("<svg").is_err());
}

#[test]
fn stages_of_a_graph_do_not_overlap() {
    let nodes: Vec<(String, String)> = (0..60).map(|i| (format!("stage_{i}"), "select".into())).collect();
    let edges: Vec<(usize, usize)> =
        (1..60).flat_map(|to| [(to / 3, to), (to * 7 % to.max(2) / 2, to), (to - 1, 59)]).collect();
    let svg = graph(&nodes, &edges);
    let number = |line: &str, place: usize| line.split('"').nth(place).unwrap().parse::<f64>().unwrap();
    let boxes: Vec<_> =
        svg.lines().filter(|line| line.contains("rx=")).map(|line| (number(line, 1), number(line, 3))).collect();
    assert_eq!(boxes.len(), 60);
    assert!((0..60).all(|a| (0..a).all(|b| boxes[a].0 != boxes[b].0 || (boxes[a].1 - boxes[b].1).abs() > 34.0)));
    assert!(edges.iter().all(|&(from, to)| boxes[from].0 < boxes[to].0));
}
