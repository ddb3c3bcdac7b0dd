//! Screenshots: keeping each round's, and making one ready for the terminal.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use image::imageops::FilterType;
use image::{DynamicImage, ImageReader};
use ratatui::layout::Size;
use ratatui_image::protocol::Protocol;
use ratatui_image::protocol::halfblocks::Halfblocks;
use ratatui_image::protocol::iterm2::Iterm2;
use ratatui_image::protocol::kitty::Kitty;
use ratatui_image::protocol::sixel::Sixel;

use crate::base::terminal::Traits;

const MOST_PIXELS: u64 = 50_000_000;
const LARGEST_FILE: u64 = 64 << 20;
const USUAL_CELL: Size = Size::new(10, 20);

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let file = fs::metadata(path).context("the picture is gone")?;
    ensure!(file.is_file() && file.len() <= LARGEST_FILE, "the picture is over {} MB", LARGEST_FILE >> 20);
    Ok(fs::read(path)?)
}

/// Its size is checked from the header, before anything is decoded.
fn decode(bytes: &[u8]) -> Result<DynamicImage> {
    let reader = || ImageReader::new(Cursor::new(bytes)).with_guessed_format();
    let (width, height) = reader()?.into_dimensions().context("the picture is broken")?;
    let pixels = u64::from(width) * u64::from(height);
    ensure!(
        pixels <= MOST_PIXELS,
        "the picture is {width}x{height}, and the limit is {} megapixels",
        MOST_PIXELS / 1_000_000
    );
    reader()?.decode().context("the picture is broken")
}

/// Copies a picture that is whole, and returns a digest of its pixels. A broken one is no evidence.
pub fn keep(path: &Path, copy: &Path) -> Result<String> {
    let bytes = read(path)?;
    let digest = crate::base::text::digest(&[decode(&bytes)?.as_bytes()]);
    copy.parent().map(fs::create_dir_all).transpose()?;
    fs::write(copy, bytes).context("can't keep a copy of the picture")?;
    Ok(digest)
}

/// A number by which kitty can know a picture. It is random, since other programs share these numbers.
pub fn new_id() -> u32 {
    uuid::Uuid::new_v4().as_fields().0 | 1
}

/// What makes kitty forget a picture, which it would otherwise keep in memory.
pub fn forgetting(id: u32) -> String {
    format!("\x1b_Ga=d,d=I,i={id},q=2\x1b\\")
}

/// Scales a picture to fit `room` and encodes it in the best way that the terminal has.
pub fn prepare(bytes: &[u8], room: Size, id: u32, terminal: &Traits) -> Result<Protocol> {
    let cell = terminal.cell_pixels.unwrap_or(USUAL_CELL);
    let (cell_width, cell_height) = (u32::from(cell.width), u32::from(cell.height));
    let image = decode(bytes)?.resize(
        u32::from(room.width) * cell_width,
        u32::from(room.height) * cell_height,
        FilterType::Triangle,
    );
    let size = Size::new(image.width().div_ceil(cell_width) as u16, image.height().div_ceil(cell_height) as u16);
    // These answer kitty's question, but can't place a picture by the placeholders that a text grid needs.
    let places_by_text =
        terminal.kitty_graphics && !["wezterm", "konsole", "iterm2"].iter().any(|name| terminal.is(name));
    Ok(match terminal.cell_pixels {
        Some(_) if places_by_text => Protocol::Kitty(Kitty::new(image, size, id, false, false, false)?),
        Some(_) if terminal.is("iterm2") || terminal.is("wezterm") => {
            Protocol::ITerm2(Iterm2::new(image, size, false)?)
        }
        // tmux claims sixel whatever the terminal around it can do.
        Some(_) if terminal.sixel && !terminal.is("tmux") => Protocol::Sixel(Sixel::new(image, size, false)?),
        _ => Protocol::Halfblocks(Halfblocks::new(image, size)?),
    })
}
