//! Finds the text that is struck out. A PDF does not mark it: it draws the text, and then a line.
//!
//! A line counts only if it is thin, runs through the middle of the letters, and starts and ends where they do. An
//! underline or a fraction bar is at another height, and the line of a table or a chart is longer.

use hayro_interpret::kurbo::{Rect, Vec2};

use super::marks::{Glyph, Marks};

/// These distances are in ems. The first two are heights above the baseline.
const LOWEST: f64 = 0.17;
const HIGHEST: f64 = 0.45;
const THICKEST: f64 = 0.15;
const LONGEST_OVERHANG: f64 = 0.5;
const WIDEST_GAP: f64 = 1.5;
/// Lines that are this close, in points, are pieces of one line.
const TOUCHING: f64 = 0.2;
/// More lines than this at the height of one glyph are a drawing.
const MOST_LINES: usize = 100;

/// A line on a page that was turned so that the text runs from left to right.
struct Bar {
    left: f64,
    right: f64,
    y: f64,
    thickness: f64,
    /// The glyphs that it runs through, in [`Marks::glyphs`].
    crossed: Vec<usize>,
}

pub(super) fn mark_glyphs(marks: &mut Marks) {
    for along in [Vec2::new(1.0, 0.0), Vec2::new(0.0, 1.0), Vec2::new(-1.0, 0.0), Vec2::new(0.0, -1.0)] {
        let mut bars = bars(&marks.thin_lines, along);
        for (index, glyph) in marks.glyphs.iter().enumerate().filter(|(_, glyph)| glyph.along.dot(along) > 0.999) {
            let baseline = along.cross(glyph.origin.to_vec2());
            let middle = left_of(glyph) + glyph.width / 2.0;
            let first = bars.partition_point(|bar| bar.y < baseline - HIGHEST * glyph.size);
            let level = bars[first..].iter_mut().take_while(|bar| bar.y <= baseline - LOWEST * glyph.size);
            for bar in level.take(MOST_LINES) {
                if (bar.left..=bar.right).contains(&middle) && bar.thickness <= THICKEST * glyph.size {
                    bar.crossed.push(index);
                }
            }
        }
        for bar in bars {
            if bar.strikes_out(marks) {
                bar.crossed.iter().for_each(|index| marks.glyphs[*index].is_struck_out = true);
            }
        }
    }
}

fn left_of(glyph: &Glyph) -> f64 {
    glyph.along.round().dot(glyph.origin.to_vec2())
}

/// The `lines` that run `along`, from the top down and with their pieces joined.
fn bars(lines: &[Rect], along: Vec2) -> Vec<Bar> {
    let mut bars = Vec::new();
    for line in lines {
        let centre = line.center().to_vec2();
        let size = line.size().to_vec2();
        let length = along.dot(size).abs();
        let thickness = along.cross(size).abs();
        if length > thickness {
            let left = along.dot(centre) - length / 2.0;
            let y = (along.cross(centre) / TOUCHING).round() * TOUCHING;
            bars.push(Bar { left, right: left + length, y, thickness, crossed: Vec::new() });
        }
    }
    bars.sort_by(|a, b| a.y.total_cmp(&b.y).then(a.left.total_cmp(&b.left)));
    bars.dedup_by(|next, bar| {
        let goes_on = next.y == bar.y && next.left <= bar.right + TOUCHING;
        if goes_on {
            bar.right = bar.right.max(next.right);
        }
        goes_on
    });
    bars
}

impl Bar {
    fn strikes_out(&self, marks: &Marks) -> bool {
        let mut glyphs: Vec<&Glyph> = self.crossed.iter().map(|index| &marks.glyphs[*index]).collect();
        glyphs.sort_by(|a, b| left_of(a).total_cmp(&left_of(b)));
        let (Some(first), Some(last)) = (glyphs.first(), glyphs.last()) else { return false };
        let right_of = |glyph: &Glyph| left_of(glyph) + glyph.width;
        let ends_with_them = left_of(first) - self.left < LONGEST_OVERHANG * first.size
            && self.right - right_of(last) < LONGEST_OVERHANG * last.size;
        let are_one_run =
            glyphs.windows(2).all(|pair| left_of(pair[1]) - right_of(pair[0]) < WIDEST_GAP * pair[0].size);
        // One letter with a bar may be a sign of its own, such as ħ.
        let text: String = glyphs.iter().map(|glyph| marks.text_of(glyph)).collect();
        let is_writing = text.contains(char::is_numeric) || text.matches(char::is_alphabetic).count() > 1;
        ends_with_them && are_one_run && is_writing
    }
}
