//! Pieces of a line, and the colours that they take.

pub use owo_colors::Style as Ink;

use crate::render::model::Sign;

pub const PLAIN: Ink = Ink::new();
pub const DIM: Ink = Ink::new().dimmed();
pub const BOLD: Ink = Ink::new().bold();
pub const RED: Ink = Ink::new().red();
pub const GREEN: Ink = Ink::new().green();
pub const YELLOW: Ink = Ink::new().yellow();
pub const CYAN: Ink = Ink::new().cyan();
pub const MAGENTA: Ink = Ink::new().magenta();

/// Text in one ink.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub text: &'a str,
    pub ink: Ink,
}

pub fn inked(text: &str, ink: Ink) -> Span<'_> {
    Span { text, ink }
}

pub fn plain(text: &str) -> Span<'_> {
    inked(text, PLAIN)
}

pub fn dim(text: &str) -> Span<'_> {
    inked(text, DIM)
}

pub fn bold(text: &str) -> Span<'_> {
    inked(text, BOLD)
}

pub fn red(text: &str) -> Span<'_> {
    inked(text, RED)
}

pub fn cyan(text: &str) -> Span<'_> {
    inked(text, CYAN)
}

/// The colour that goes with a sign in the gutter.
pub fn sign_ink(sign: Sign) -> Ink {
    match sign {
        Sign::Added => GREEN,
        Sign::Removed | Sign::Alarm | Sign::Violation => RED,
        Sign::Changed => YELLOW,
        Sign::Renamed => CYAN,
        Sign::Restructured | Sign::NotCompared => MAGENTA,
        Sign::Blank | Sign::Unchanged | Sign::Finding => DIM,
    }
}
