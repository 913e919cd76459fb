//! Collects what a page draws: its glyphs with their text, its rules, and how much of it is pictures.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hayro_interpret::font::{Glyph as Shape, GlyphRun, PositionedGlyph};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::Dict;
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, Line, PathEl, Point, Rect, Shape as _, Vec2};
use hayro_interpret::{
    BlendMode, CacheKey, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, InterpreterWarning, Paint, SoftMask, TransformExt, interpret_page,
};

use unicode_normalization::char::is_combining_mark;

use super::strings;
use crate::layout::median;

/// A glyph's own units.
const EM: f64 = 1_000.0;
/// A filled box that is thinner than this, in points, is a rule.
const THICKEST_RULE: f64 = 3.0;
/// A glyph's background is looked for among so many of the last boxes.
const MOST_SHADES: usize = 200;
const WHITE: [u8; 4] = [u8::MAX; 4];
const UNKNOWN: &str = "\u{fffd}";

/// A glyph whose font does not say which letter it is.
pub(super) struct Unnamed {
    /// This is its place in [`Marks::glyphs`].
    pub(super) index: usize,
    pub(super) font: u128,
    /// This is the same wherever this glyph is drawn, if the code is the same too.
    pub(super) shape: u128,
    pub(super) code: u32,
}

impl Unnamed {
    fn new(index: usize, shape: &Shape<'_>) -> Self {
        let code = shape.char_code();
        match shape {
            Shape::Outline(glyph) => {
                let identifier = glyph.identifier();
                Self { index, font: identifier.font_key(), shape: identifier.glyph_key(), code }
            }
            Shape::Type3(glyph) => Self { index, font: 0, shape: glyph.cache_key(), code },
        }
    }

    pub(super) fn ascii(&self) -> Option<char> {
        char::from_u32(self.code).filter(|c| (' '..='~').contains(c))
    }
}

pub(super) struct Glyph {
    /// Its letters are in this part of [`Marks::text`].
    pub(super) text: Range<usize>,
    pub(super) origin: Point,
    /// The direction of writing, of length 1.
    pub(super) along: Vec2,
    pub(super) width: f64,
    pub(super) size: f64,
    pub(super) style: u64,
    pub(super) is_struck_out: bool,
}

/// Places are in points, from the top left of the page as it is shown.
#[derive(Default)]
pub(super) struct Marks {
    pub(super) page: Rect,
    /// A glyph whose font does not say which letter it is has the replacement character here.
    pub(super) text: String,
    pub(super) glyphs: Vec<Glyph>,
    pub(super) unnamed: Vec<Unnamed>,
    pub(super) rules: Vec<Line>,
    /// The ink of each line that is drawn by itself and can be seen. It may strike out text.
    pub(super) thin_lines: Vec<Rect>,
    pub(super) picture_area: f64,
    pub(super) picture_pixels: f64,
    /// Text that was turned into outlines has very many.
    pub(super) curves: usize,
    /// Such text lies over a scan that has been through OCR.
    pub(super) has_invisible_text: bool,
    /// A font could not be loaded, so its text may be missing.
    pub(super) lacks_a_font: bool,
    /// The filled boxes with their colours. A header may differ from its table only by its shade.
    shades: Vec<(Rect, [u8; 4])>,
    /// Each open stretch of marked content has here the text that it stands for.
    open: Vec<Option<ActualText>>,
}

struct ActualText {
    text: String,
    first_glyph: usize,
}

impl Marks {
    pub(super) fn of<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Self {
        let lacks_a_font = Arc::new(AtomicBool::new(false));
        let noted = Arc::clone(&lacks_a_font);
        let warning_sink = Arc::new(move |warning| {
            noted.fetch_or(matches!(warning, InterpreterWarning::UnsupportedFont), Ordering::Relaxed);
        });
        let settings = InterpreterSettings { warning_sink, ..InterpreterSettings::default() };
        let (width, height) = page.render_dimensions();
        let mut marks = Self { page: Rect::new(0.0, 0.0, width.into(), height.into()), ..Self::default() };
        let mut context =
            Context::new(page.initial_transform(true).to_kurbo(), marks.page, cache, page.xref(), settings);
        interpret_page(page, &mut context, &mut marks);
        marks.lacks_a_font = lacks_a_font.load(Ordering::Relaxed);
        marks
    }

    pub(super) fn text_of(&self, glyph: &Glyph) -> &str {
        &self.text[glyph.text.clone()]
    }

    fn store(&mut self, text: &str) -> Range<usize> {
        let start = self.text.len();
        self.text.extend(text.chars().filter_map(plain));
        start..self.text.len()
    }

    pub(super) fn rename(&mut self, index: usize, text: &str) {
        self.glyphs[index].text = self.store(text);
    }

    /// Stores the text of the glyph that is about to be added.
    fn store_text_of(&mut self, shape: &Shape<'_>) -> Range<usize> {
        let text = match shape.as_unicode() {
            Some(BfString::Char(c)) => self.store(c.encode_utf8(&mut [0; 4])),
            Some(BfString::String(text)) => self.store(&text),
            None => self.store(UNKNOWN),
        };
        if self.text[text.clone()] == *UNKNOWN {
            self.unnamed.push(Unnamed::new(self.glyphs.len(), shape));
        }
        text
    }

    /// Makes the glyphs from `first_glyph` on into one, which has the given text.
    fn replace(&mut self, ActualText { text, first_glyph }: ActualText) {
        let Some(first) = self.glyphs.get(first_glyph) else { return };
        let origin = first.origin;
        let along = first.along;
        let covered = &self.glyphs[first_glyph..];
        let is_one_line = covered.iter().all(|glyph| along.cross(glyph.origin - origin).abs() < first.size);
        let is_readable = !self.text[first.text.start..].contains(UNKNOWN);
        // Over several lines the glyphs' own places are worth more.
        if !is_one_line && is_readable {
            return;
        }
        let start_of = |glyph: &Glyph| along.dot(glyph.origin - origin);
        let bases = || covered.iter().filter(|glyph| glyph.width > 0.0);
        let start = bases().map(start_of).reduce(f64::min).unwrap_or(0.0);
        let end = bases().map(|glyph| start_of(glyph) + glyph.width).fold(start, f64::max);
        let on_baseline = bases().next().map_or(origin, |base| base.origin - along * start_of(base));
        let size = first.size;
        let style = first.style;
        self.text.truncate(first.text.start);
        self.glyphs.truncate(first_glyph);
        self.unnamed.truncate(self.unnamed.partition_point(|glyph| glyph.index < first_glyph));
        let text = self.store(&text);
        self.glyphs.push(Glyph {
            text,
            origin: on_baseline + along * start,
            along,
            width: end - start,
            size,
            style,
            is_struck_out: false,
        });
    }

    fn shade_at(&self, place: Point) -> [u8; 4] {
        let mut latest = self.shades.iter().rev().take(MOST_SHADES);
        latest.find(|(bounds, _)| bounds.contains(place)).map_or(WHITE, |(_, colour)| *colour)
    }

    fn add_thin_lines(&mut self, path: &BezPath, props: &DrawProps<'_>, mode: &DrawMode) {
        let Paint::Color(colour) = &props.paint else { return };
        let colour = colour.to_rgba().to_rgba8();
        let pen = match mode {
            _ if colour == WHITE || colour[3] == 0 => return,
            DrawMode::Invisible => return,
            DrawMode::Fill(_) => 0.0,
            DrawMode::Stroke(stroke) | DrawMode::FillAndStroke(_, stroke) => f64::from(stroke.line_width),
        };
        for outline in path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_))) {
            let bounds = outline.bounding_box();
            let is_level = bounds.width() > bounds.height();
            let ink = if is_level { bounds.inflate(0.0, pen / 2.0) } else { bounds.inflate(pen / 2.0, 0.0) };
            let ink = props.transform.transform_rect_bbox(ink);
            if ink.size().min_side() < THICKEST_RULE {
                self.thin_lines.push(ink);
            }
        }
    }

    fn add_box(&mut self, bounds: Rect, paint: &Paint<'_>) {
        let centre = bounds.center();
        if bounds.height() < THICKEST_RULE && bounds.width() > bounds.height() {
            self.rules.push(Line::new((bounds.x0, centre.y), (bounds.x1, centre.y)));
        } else if bounds.width() < THICKEST_RULE {
            self.rules.push(Line::new((centre.x, bounds.y0), (centre.x, bounds.y1)));
        } else if let Paint::Color(colour) = paint {
            self.shades.push((bounds, colour.to_rgba().to_rgba8()));
        }
    }
}

/// The letter as it is to be stored.
fn plain(c: char) -> Option<char> {
    match c {
        // A soft hyphen that is drawn is a hyphen. Some fonts have one glyph for both.
        '\u{ad}' => Some('-'),
        '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{feff}' => None,
        // The bullets and boxes of Word's Symbol and Wingdings fonts.
        '\u{f0b7}' | '\u{f0a7}' | '\u{f0d8}' | '\u{f076}' => Some('•'),
        '\u{f0fc}' => Some('✓'),
        '\u{f0fe}' => Some('☑'),
        '\u{f0a8}' => Some('☐'),
        '\u{f020}' => Some(' '),
        _ if c.is_whitespace() => Some(' '),
        '\u{e000}'..='\u{f8ff}' | '\u{ffff}' => Some('\u{fffd}'),
        _ if c.is_control() => Some('\u{fffd}'),
        _ => Some(c),
    }
}

fn advance(shape: &Shape<'_>) -> f64 {
    let width = match shape {
        Shape::Outline(glyph) => glyph.advance_width(),
        Shape::Type3(glyph) => glyph.advance_width(),
    };
    width.map_or(EM / 2.0, f64::from)
}

/// An accent has no width, and may be drawn far from its origin. Its middle shows which letter it is on.
fn anchor(shape: &Shape<'_>) -> Point {
    match shape {
        Shape::Outline(glyph) if advance(shape) == 0.0 && glyph.as_unicode().is_some_and(is_mark) => {
            Point::new(glyph.outline().control_box().center().x, 0.0)
        }
        _ => Point::ZERO,
    }
}

fn is_mark(text: BfString) -> bool {
    matches!(text, BfString::Char(c) if is_combining_mark(c))
}

fn x_axis(transform: Affine) -> Vec2 {
    let [x, y, ..] = transform.as_coeffs();
    Vec2::new(x, y)
}

/// How wide one unit of these glyphs is, in the text's own space. A font that is not in the file is replaced by
/// another, whose glyphs are each stretched to fit. That stretch must not count twice.
fn unit_width(glyphs: &[PositionedGlyph<'_>]) -> f64 {
    let stretch = |glyph: &PositionedGlyph<'_>| x_axis(glyph.transform()).length();
    let first = stretch(&glyphs[0]);
    let is_even = glyphs.iter().all(|glyph| (stretch(glyph) - first).abs() <= 0.03 * first);
    let unstretched = glyphs[0].transform().determinant().abs() / first;
    let is_replaced = || matches!(&*glyphs[0], Shape::Outline(glyph) if glyph.font_data().is_none());
    match glyphs.len() {
        1 if (first - unstretched).abs() > 0.03 * first && is_replaced() => unstretched,
        _ if is_even => first,
        ..4 => unstretched,
        _ => {
            let step = |pair: &[PositionedGlyph<'_>]| {
                let distance = (pair[1].transform().translation() - pair[0].transform().translation()).length();
                (distance / advance(&pair[0]).max(1.0)) as f32
            };
            median(glyphs.windows(2).map(step).collect()).map_or(first, f64::from).min(1.2 * unstretched)
        }
    }
}

fn style_of(shape: &Shape<'_>, paint: &Paint<'_>, size: f64, shade: [u8; 4]) -> u64 {
    let mut hasher = DefaultHasher::new();
    shade.hash(&mut hasher);
    if let Shape::Outline(glyph) = shape {
        glyph.identifier().font_key().hash(&mut hasher);
    }
    if let Paint::Color(colour) = paint {
        colour.components().iter().for_each(|part| part.to_bits().hash(&mut hasher));
    }
    (size.round() as u32).hash(&mut hasher);
    hasher.finish()
}

impl<'a> Device<'a> for Marks {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let glyphs = run.glyphs();
        let Some(first) = glyphs.first() else { return };
        self.has_invisible_text |= matches!(mode, DrawMode::Invisible);
        let placed = props.transform * first.transform();
        let across = x_axis(placed);
        let unit = unit_width(glyphs) * across.length() / x_axis(first.transform()).length();
        let mut size = EM * placed.determinant().abs() / across.length();
        if let Shape::Type3(_) = **first {
            // Such a font has units of its own choice, so its size is judged by its widths.
            let mean_width = unit * glyphs.iter().map(|glyph| advance(glyph)).sum::<f64>() / glyphs.len() as f64;
            if mean_width > 0.0 && !(0.15..1.5).contains(&(mean_width / size)) {
                size = 2.0 * mean_width;
            }
        }
        if !(size.is_normal() && unit.is_finite()) {
            return;
        }
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        let along = if is_vertical { across.normalize().turn_90() } else { across.normalize() };
        let style = style_of(first, &props.paint, size, self.shade_at(placed * Point::ZERO));
        let shown = self.page.inflate(size, size);
        for glyph in glyphs {
            let origin = props.transform * glyph.transform() * anchor(glyph);
            if shown.contains(origin) {
                let width = if is_vertical { size } else { (advance(glyph) * unit).abs() };
                let text = self.store_text_of(glyph);
                self.glyphs.push(Glyph { text, origin, along, width, size, style, is_struck_out: false });
            }
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let is_curve = |part: &&PathEl| matches!(part, PathEl::CurveTo(..) | PathEl::QuadTo(..));
        let curves = path.elements().iter().filter(is_curve).count();
        self.curves += curves;
        if curves == 0 {
            self.add_thin_lines(path, &props, mode);
        }
        if !matches!(mode, DrawMode::Fill(_)) {
            let lines = path.segments().filter_map(|segment| segment.as_line());
            self.rules.extend(lines.map(|line| props.transform * line));
        } else if curves == 0 {
            for outline in path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_))) {
                self.add_box(props.transform.transform_rect_bbox(outline.bounding_box()), &props.paint);
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        self.picture_pixels += pixels.area();
        self.picture_area += props.transform.transform_rect_bbox(pixels).intersect(self.page).area();
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text = properties.and_then(|properties| strings::get(properties, "ActualText"));
        self.open.push(text.map(|text| ActualText { text, first_glyph: self.glyphs.len() }));
    }

    fn end_marked_content(&mut self) {
        if let Some(Some(actual)) = self.open.pop() {
            self.replace(actual);
        }
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn push_clip_rect(&mut self, _: &Rect) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}
