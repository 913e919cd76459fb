//! Draws a page for OCR. It leaves out what does not help to read it: colour, clipping, patterns and blending.

use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, PathEl, Rect};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, FillRule, Image, ImageData, ImageDrawProps,
    InterpreterCache, InterpreterSettings, LumaData, Paint, SoftMask, TransformExt, interpret_page,
};
use tiny_skia::{Mask, PathBuilder, Transform};

/// Dots per point: 300 to the inch.
const RESOLUTION: f64 = 300.0 / 72.0;
/// A poster, or a photo that was made a page at one point for each pixel, is drawn smaller.
const MOST_PIXELS: f64 = 12_000_000.0;

struct Canvas {
    width: usize,
    height: usize,
    grey: Vec<u8>,
    with_text: bool,
}

/// The page as a PGM file. Without `with_text` its glyphs are left out, for when they have been read already.
pub(super) fn draw<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>, with_text: bool) -> Vec<u8> {
    let (width, height) = page.render_dimensions();
    let width = f64::from(width);
    let height = f64::from(height);
    let scale = RESOLUTION.min((MOST_PIXELS / (width * height)).sqrt());
    let bounds = Rect::new(0.0, 0.0, width * scale, height * scale).ceil();
    let width = bounds.x1 as usize;
    let height = bounds.y1 as usize;
    let mut canvas = Canvas { width, height, grey: vec![u8::MAX; width * height], with_text };
    let transform = Affine::scale(scale) * page.initial_transform(true).to_kurbo();
    let mut context = Context::new(transform, bounds, cache, page.xref(), InterpreterSettings::default());
    interpret_page(page, &mut context, &mut canvas);
    [format!("P5\n{width} {height}\n255\n").into_bytes(), canvas.grey].concat()
}

fn grey_of(red: u8, green: u8, blue: u8) -> u8 {
    ((u32::from(red) * 77 + u32::from(green) * 150 + u32::from(blue) * 29) >> 8) as u8
}

/// The grey and the opacity of a plain colour.
fn ink_of(paint: &Paint<'_>) -> Option<(u8, u8)> {
    let Paint::Color(colour) = paint else { return None };
    let [red, green, blue, opacity] = colour.to_rgba().to_rgba8();
    Some((grey_of(red, green, blue), opacity))
}

fn blend(pixel: &mut u8, grey: u8, opacity: u8) {
    let opacity = u32::from(opacity);
    *pixel = ((u32::from(grey) * opacity + u32::from(*pixel) * (255 - opacity)) / 255) as u8;
}

fn outline(path: &BezPath) -> Option<tiny_skia::Path> {
    let mut builder = PathBuilder::new();
    for part in path.elements() {
        match *part {
            PathEl::MoveTo(to) => builder.move_to(to.x as f32, to.y as f32),
            PathEl::LineTo(to) => builder.line_to(to.x as f32, to.y as f32),
            PathEl::QuadTo(a, to) => builder.quad_to(a.x as f32, a.y as f32, to.x as f32, to.y as f32),
            PathEl::CurveTo(a, b, to) => {
                builder.cubic_to(a.x as f32, a.y as f32, b.x as f32, b.y as f32, to.x as f32, to.y as f32);
            }
            PathEl::ClosePath => builder.close(),
        }
    }
    builder.finish()
}

impl Canvas {
    /// The whole pixels of the canvas that `area` touches.
    fn pixels_in(&self, area: Rect) -> Rect {
        area.expand().intersect(Rect::new(0.0, 0.0, self.width as f64, self.height as f64))
    }

    fn fill(&mut self, path: &BezPath, rule: FillRule, paint: &Paint<'_>) -> Option<()> {
        let (grey, opacity) = ink_of(paint)?;
        let area = self.pixels_in(path.control_box());
        let mut mask = Mask::new(area.width() as u32, area.height() as u32)?;
        let rule = match rule {
            FillRule::NonZero => tiny_skia::FillRule::Winding,
            FillRule::EvenOdd => tiny_skia::FillRule::EvenOdd,
        };
        mask.fill_path(&outline(path)?, rule, true, Transform::from_translate(-area.x0 as f32, -area.y0 as f32));
        for (y, row) in (area.y0 as usize..).zip(mask.data().chunks(mask.width() as usize)) {
            for (pixel, cover) in self.grey[y * self.width + area.x0 as usize..].iter_mut().zip(row) {
                blend(pixel, grey, (u32::from(*cover) * u32::from(opacity) / 255) as u8);
            }
        }
        Some(())
    }

    /// Paints a picture of `size` pixels. `sample` gives the grey and opacity at fractions of its width and height.
    fn paint(&mut self, size: (u32, u32), transform: Affine, sample: impl Fn(f64, f64) -> (u8, u8)) {
        let transform = transform * Affine::scale_non_uniform(size.0.into(), size.1.into());
        let area = self.pixels_in(transform.transform_rect_bbox(Rect::new(0.0, 0.0, 1.0, 1.0)));
        let [a, b, c, d, e, f] = transform.inverse().as_coeffs();
        for y in area.y0 as usize..area.y1 as usize {
            for x in area.x0 as usize..area.x1 as usize {
                let centre_x = x as f64 + 0.5;
                let centre_y = y as f64 + 0.5;
                let across = a * centre_x + c * centre_y + e;
                let down = b * centre_x + d * centre_y + f;
                if (0.0..1.0).contains(&across) && (0.0..1.0).contains(&down) {
                    let (grey, opacity) = sample(across, down);
                    blend(&mut self.grey[y * self.width + x], grey, opacity);
                }
            }
        }
    }
}

/// The value at fractions of the picture's width and height, mixed from the four nearest pixels.
fn sample(picture: &LumaData, across: f64, down: f64) -> u8 {
    let width = picture.width as usize;
    let height = picture.height as usize;
    let x = (across * width as f64 - 0.5).max(0.0);
    let y = (down * height as f64 - 0.5).max(0.0);
    let left = x as usize;
    let top = y as usize;
    let right = (left + 1).min(width - 1);
    let mix = |a: f64, b: f64, share: f64| a + (b - a) * share;
    let row =
        |y: usize| mix(picture.data[y * width + left].into(), picture.data[y * width + right].into(), x - left as f64);
    mix(row(top), row((top + 1).min(height - 1)), y - top as f64) as u8
}

fn in_grey(picture: ImageData) -> LumaData {
    match picture {
        ImageData::Luma(grey) => grey,
        ImageData::Rgb(colour) => LumaData {
            data: colour.data.as_chunks().0.iter().map(|[red, green, blue]| grey_of(*red, *green, *blue)).collect(),
            width: colour.width,
            height: colour.height,
            interpolate: colour.interpolate,
            scale_factors: colour.scale_factors,
        },
    }
}

impl<'a> Device<'a> for Canvas {
    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let size = (image.width(), image.height());
        match image {
            Image::Raster(raster) => raster.with_rgba(
                |picture, opacity| {
                    let grey = in_grey(picture);
                    self.paint(size, props.transform, |x, y| {
                        (sample(&grey, x, y), opacity.as_ref().map_or(u8::MAX, |opacity| sample(opacity, x, y)))
                    });
                },
                None,
            ),
            Image::Stencil(stencil) => stencil.with_stencil(
                |cover, paint| {
                    let grey = ink_of(paint).map_or(0, |(grey, _)| grey);
                    self.paint(size, props.transform, |x, y| (grey, sample(&cover, x, y)));
                },
                None,
            ),
        }
    }

    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        if !self.with_text || matches!(mode, DrawMode::Invisible) {
            return;
        }
        for glyph in run.glyphs() {
            match &**glyph {
                Glyph::Outline(shape) => {
                    self.fill(
                        &(props.transform * glyph.transform() * shape.outline()),
                        FillRule::NonZero,
                        &props.paint,
                    );
                }
                Glyph::Type3(shape) => shape.interpret(self, props.transform, glyph.transform(), &props.paint),
            }
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        if let DrawMode::Fill(rule) | DrawMode::FillAndStroke(rule, _) = mode {
            self.fill(&(props.transform * path), *rule, &props.paint);
        }
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}
