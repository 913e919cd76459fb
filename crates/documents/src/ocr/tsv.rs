//! Tesseract's table of the words that it found, each with its box and how sure it is of it.

use hayro_interpret::kurbo::{Affine, Rect, Size, Vec2};

use crate::layout::{self, Block, Extent, Gap, Rules, Word, is_right_to_left, is_unspaced, median};

/// Tesseract's confidence, of 100. Clean print gets over 90, and a script that it has no model for about 30.
const SURE: f32 = 60.0;

/// One page.
#[derive(Default)]
pub(super) struct Scan {
    lines: Vec<Vec<Found>>,
    /// Tesseract gives a rule as a word with no text.
    rules: Vec<Rect>,
}

struct Found {
    text: String,
    /// This is its place in the picture as it was given, which may be askew or on its side.
    bounds: Rect,
    confidence: f32,
    /// Whether a table's rule was seen on its left or its right.
    follows_rule: bool,
    precedes_rule: bool,
}

/// Says whether the line starts a page.
pub(super) fn add_line(line: &str, scans: &mut Vec<Scan>) -> bool {
    let fields: Vec<&str> = line.splitn(12, '\t').collect();
    let [level, _, _, _, _, _, left, top, width, height, confidence, text] = fields[..] else { return false };
    let number = |field: &str| field.parse::<f64>().unwrap_or(0.0);
    match (level, scans.last_mut()) {
        ("1", _) => scans.push(Scan::default()),
        ("4", Some(scan)) => scan.lines.push(Vec::new()),
        ("5", Some(scan)) => {
            let bounds = Rect::from_origin_size((number(left), number(top)), (number(width), number(height)));
            if text.trim().is_empty() && bounds.size().max_side() > 10.0 * bounds.size().min_side() {
                scan.rules.push(bounds);
            } else if let Some(line) = scan.lines.last_mut() {
                add_word(text.trim(), bounds, number(confidence) as f32, line);
            }
        }
        _ => {}
    }
    level == "1"
}

/// Tesseract takes the rules of a table for letters.
fn add_word(text: &str, bounds: Rect, confidence: f32, line: &mut Vec<Found>) {
    let follows_rule = text.starts_with('|');
    let precedes_rule = text.ends_with('|');
    let text = text.trim_matches(['|', '_']);
    if !text.is_empty() {
        line.push(Found { text: text.into(), bounds, confidence, follows_rule, precedes_rule });
    } else if let Some(last) = line.last_mut() {
        last.precedes_rule |= precedes_rule;
    }
}

impl Scan {
    /// The share of its letters that are in words which Tesseract is sure of.
    fn sure_share(&self) -> f32 {
        let letters = |least: f32| -> usize {
            let words = self.lines.iter().flatten().filter(|word| word.confidence >= least);
            words.map(|word| word.text.chars().count()).sum()
        };
        match letters(f32::MIN) {
            0 => 1.0,
            all => letters(SURE) as f32 / all as f32,
        }
    }

    pub(super) fn is_rubbish(&self) -> bool {
        self.sure_share() < 0.5
    }

    pub(super) fn is_doubtful(&self) -> bool {
        self.sure_share() < 0.85
    }

    /// A frame has two rules each way, and a table has more.
    pub(super) fn has_grid(&self) -> bool {
        let level = self.rules.iter().filter(|rule| rule.width() > rule.height()).count();
        level > 2 && self.rules.len() - level > 2
    }

    /// The angle at which its lines run from left to right.
    fn slant(&self) -> f64 {
        let direction = |line: &Vec<Found>| {
            let along = line.last()?.bounds.center() - line.first()?.bounds.center();
            let is_from_the_right =
                line.iter().filter(|word| word.text.contains(is_right_to_left)).count() * 2 > line.len();
            (line.len() > 1).then_some(if is_from_the_right { -along } else { along })
        };
        let directions: Vec<Vec2> = self.lines.iter().filter_map(direction).collect();
        let rough = directions.iter().fold(Vec2::ZERO, |sum, along| sum + *along);
        let longest = directions.iter().map(|along| along.length()).fold(0.0, f64::max);
        let long = directions.iter().filter(|along| along.length() * 2.0 > longest);
        let offsets = long.map(|along| rough.cross(*along).atan2(rough.dot(*along)) as f32).collect();
        rough.atan2() + f64::from(median(offsets).unwrap_or(0.0))
    }

    pub(super) fn into_blocks(self) -> Vec<Block> {
        let slant = self.slant();
        let upright = Affine::rotate(-slant);
        let is_on_its_side = slant.sin().abs() > slant.cos().abs();
        let turned = |word: &Found| {
            let Size { width, height } = word.bounds.size();
            Rect::from_center_size(
                upright * word.bounds.center(),
                if is_on_its_side { (height, width) } else { (width, height) },
            )
        };
        let boxes: Vec<Vec<Rect>> = self.lines.iter().map(|line| line.iter().map(turned).collect()).collect();
        let usual_size = median(boxes.iter().filter_map(|line| font_size(line)).collect()).unwrap_or(1.0);
        let mut words = Vec::new();
        for (run, (line, boxes)) in self.lines.iter().zip(&boxes).enumerate() {
            let size = font_size(boxes).filter(|size| !(0.6..1.4).contains(&(size / usual_size))).unwrap_or(usual_size);
            let middle = median(boxes.iter().map(|bounds| bounds.center().y as f32).collect()).unwrap_or(0.0);
            let mut follows_rule = false;
            for (word, bounds) in line.iter().zip(boxes) {
                // A box holds only the ink. The gaps between the boxes of Chinese characters are no spaces.
                let (after, margin) = if follows_rule || word.follows_rule {
                    (Gap::Cell, 0.0)
                } else if word.text.starts_with(is_unspaced) {
                    (Gap::Unknown, 0.25 * size)
                } else {
                    (Gap::Space, 0.08 * size)
                };
                follows_rule = word.precedes_rule;
                words.push(Word {
                    text: as_shown(&word.text),
                    across: Extent { left: bounds.x0 as f32 - margin, right: bounds.x1 as f32 + margin },
                    baseline: middle + 0.3 * size,
                    size,
                    order: words.len(),
                    run,
                    after,
                    style: 0,
                });
            }
        }
        layout::arrange(words, &Rules::default())
    }
}

/// The taller words of a line are nearly as high as their font.
fn font_size(boxes: &[Rect]) -> Option<f32> {
    let mut heights: Vec<f64> = boxes.iter().map(Rect::height).collect();
    heights.sort_by(f64::total_cmp);
    heights.get(heights.len() * 3 / 4).map(|height| 1.2 * height.max(1.0) as f32)
}

/// Tesseract gives a word's letters in reading order, and the layout takes them from left to right.
fn as_shown(word: &str) -> String {
    if word.contains(is_right_to_left) { word.chars().rev().collect() } else { word.into() }
}
