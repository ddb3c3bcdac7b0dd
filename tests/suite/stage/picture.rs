//! Turns a screen into a PNG, as a terminal would show it.

use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier};
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Options, Tree, fontdb};

const CELL: (u16, u16) = (9, 19);
const MARGIN: u16 = 10;
const ANSI: [&str; 8] = ["#16181d", "#e5606b", "#6fbf5f", "#d9a93f", "#5b93f0", "#b585e8", "#3fb5ad", "#d5d9e2"];

/// The terminal's own text and ground.
pub const DARK: [&str; 2] = ["#d5d9e2", "#16181d"];
pub const LIGHT: [&str; 2] = ["#23262e", "#fbfaf7"];

pub fn from_svg(svg: &str) -> Vec<u8> {
    static FONTS: LazyLock<Arc<fontdb::Database>> = LazyLock::new(|| {
        let mut fonts = fontdb::Database::new();
        fonts.load_system_fonts();
        assert!(
            fonts.faces().any(|face| face.families[0].0 == "DejaVu Sans Mono"),
            "pictures need the DejaVu fonts: install them"
        );
        Arc::new(fonts)
    });
    let tree = Tree::from_str(svg, &Options { fontdb: FONTS.clone(), ..Options::default() }).unwrap();
    let mut pixels = Pixmap::new(tree.size().width() as u32, tree.size().height() as u32).unwrap();
    resvg::render(&tree, Transform::identity(), &mut pixels.as_mut());
    pixels.encode_png().unwrap()
}

pub fn of_screen(screen: &Buffer, [text, ground]: [&str; 2]) -> Vec<u8> {
    let (mut grounds, mut glyphs) = (String::new(), String::new());
    for position in screen.area.positions() {
        let (cell, x, y) = (&screen[position], MARGIN + position.x * CELL.0, MARGIN + position.y * CELL.1);
        let (mut fg, mut bg) = (hex(cell.fg, text), hex(cell.bg, ground));
        if cell.modifier.contains(Modifier::REVERSED) {
            (fg, bg) = (bg, fg);
        }
        let opacity = if cell.modifier.contains(Modifier::DIM) { 0.55 } else { 1.0 };
        let mut fill = |color: &str, opacity: f64, [left, top, width, height]: [u16; 4]| {
            write!(
                grounds,
                r#"<rect x="{}" y="{}" width="{width}" height="{height}" fill="{color}" opacity="{opacity}"/>"#,
                x + left,
                y + top
            )
            .unwrap();
        };
        if bg != ground {
            fill(&bg, 1.0, [0, 0, CELL.0, CELL.1]);
        }
        match shapes(cell.symbol()) {
            Some(shapes) => shapes.into_iter().for_each(|shape| fill(&fg, opacity, shape)),
            None => {
                let weight = if cell.modifier.contains(Modifier::BOLD) { "bold" } else { "normal" };
                // DejaVu lacks these symbols of Claude Code's, so the nearest that it has stand in.
                let symbol = cell.symbol().replace('⎿', "└").replace('⏸', "‖").replace('⏵', "▸").replace('⏺', "●");
                let symbol: String = symbol.chars().map(|character| format!("&#{};", u32::from(character))).collect();
                write!(glyphs, r#"<text x="{x}" y="{}" fill="{fg}" fill-opacity="{opacity}" font-weight="{weight}">{symbol}</text>"#, y + 14).unwrap();
            }
        }
    }
    let (width, height) = (screen.area.width * CELL.0 + 2 * MARGIN, screen.area.height * CELL.1 + 2 * MARGIN);
    from_svg(&format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="DejaVu Sans Mono" font-size="15">
           <rect width="100%" height="100%" fill="{ground}"/>{grounds}{glyphs}</svg>"#
    ))
}

/// Lays `pictures` over the coarse blocks that stand for them in `screen`, as a terminal with graphics shows them.
pub fn sharpened(png: &[u8], screen: &Buffer, pictures: &[Vec<u8>]) -> Vec<u8> {
    let is_block = |x: u16, y: u16| {
        screen.cell((x, y)).is_some_and(|cell| {
            matches!(cell.bg, Color::Rgb(..))
                && matches!(cell.symbol(), "▀" | "▄" | " ")
                && cell.bg != screen[(0, y)].bg
        })
    };
    let top = screen.area.positions().find(|at| matches!(screen[*at].symbol(), "▀" | "▄")).unwrap().y;
    let lefts = (1..screen.area.width).filter(|x| is_block(*x, top) && !is_block(x - 1, top));
    let mut canvas = image::load_from_memory(png).unwrap();
    for (left, picture) in lefts.zip(pictures) {
        let width = (left..).take_while(|x| is_block(*x, top)).count() as u32 * u32::from(CELL.0);
        let height = (top..).take_while(|y| is_block(left, *y)).count() as u32 * u32::from(CELL.1);
        let picture = image::load_from_memory(picture).unwrap().resize_exact(width, height, image::imageops::Lanczos3);
        image::imageops::overlay(
            &mut canvas,
            &picture,
            (MARGIN + left * CELL.0).into(),
            (MARGIN + top * CELL.1).into(),
        );
    }
    let mut png = Vec::new();
    canvas.write_to(&mut std::io::Cursor::new(&mut png), image::ImageFormat::Png).unwrap();
    png
}

/// A GIF that shows each of these PNGs for three seconds.
pub fn animation(frames: &[Vec<u8>]) -> Vec<u8> {
    let frames: Vec<_> = frames.iter().map(|png| image::load_from_memory(png).unwrap().into_rgb8()).collect();
    let (width, height) = (frames[0].width() as u16, frames[0].height() as u16);
    let mut encoder = gif::Encoder::new(Vec::new(), width, height, &[]).unwrap();
    encoder.set_repeat(gif::Repeat::Infinite).unwrap();
    for pixels in frames {
        encoder
            .write_frame(&gif::Frame { delay: 300, ..gif::Frame::from_rgb_speed(width, height, &pixels, 5) })
            .unwrap();
    }
    encoder.into_inner().unwrap()
}

/// Terminals draw lines and blocks themselves, so that they join up.
fn shapes(symbol: &str) -> Option<Vec<[u16; 4]>> {
    let lines = [("─╮╯", [0, 9, 5, 1]), ("─╭╰", [4, 9, 5, 1]), ("│╰╯", [4, 0, 1, 10]), ("│╭╮", [4, 9, 1, 10])];
    let quarters = [
        ("█▀▌▘▛▜▙", [0, 0, 5, 10]),
        ("█▀▐▝▛▜▟", [5, 0, 4, 10]),
        ("█▄▌▖▛▙▟", [0, 10, 5, 9]),
        ("█▄▐▗▜▙▟", [5, 10, 4, 9]),
    ];
    let shapes: Vec<_> = lines
        .iter()
        .chain(&quarters)
        .filter(|(symbols, _)| symbols.contains(symbol))
        .map(|(_, shape)| *shape)
        .collect();
    (!shapes.is_empty() || symbol == " ").then_some(shapes)
}

fn hex(color: Color, default: &str) -> String {
    let named =
        [Color::Black, Color::Red, Color::Green, Color::Yellow, Color::Blue, Color::Magenta, Color::Cyan, Color::Gray];
    let bright = [
        Color::DarkGray,
        Color::LightRed,
        Color::LightGreen,
        Color::LightYellow,
        Color::LightBlue,
        Color::LightMagenta,
        Color::LightCyan,
        Color::White,
    ];
    match color {
        Color::Rgb(red, green, blue) => format!("#{red:02x}{green:02x}{blue:02x}"),
        Color::Indexed(index @ ..16) => ANSI[usize::from(index % 8)].into(),
        other => named
            .iter()
            .chain(&bright)
            .position(|known| *known == other)
            .map_or(default, |index| ANSI[index % 8])
            .into(),
    }
}
