//! A terminal's screen as an image that needs no script, style sheet or font of its own.

use std::fmt::Write;

use vt100::{Cell, Color, Screen};

const CELL: (f64, f64) = (9.0, 19.0);
const MARGIN: f64 = 12.0;
const FONT: &str = "ui-monospace,SFMono-Regular,Menlo,Consolas,'DejaVu Sans Mono',monospace";

fn hex(colour: Color) -> String {
    let Color::Rgb(red, green, blue) = colour else { panic!("a cell has no true colour") };
    format!("#{red:02x}{green:02x}{blue:02x}")
}

#[derive(PartialEq)]
struct Pen {
    ink: String,
    paper: String,
    bold: bool,
    italic: bool,
}

impl Pen {
    fn of(cell: &Cell) -> Self {
        let (ink, paper) = (hex(cell.fgcolor()), hex(cell.bgcolor()));
        let (ink, paper) = if cell.inverse() { (paper, ink) } else { (ink, paper) };
        Self { ink, paper, bold: cell.bold(), italic: cell.italic() }
    }
}

/// A border or a bar as a path in a cell, with the width of its line. Fonts leave gaps in them.
fn stroke(glyph: &str) -> Option<(&'static str, f64)> {
    const ACROSS: &str = "m0 9.5h9";
    const DOWN: &str = "m4.5 0v19";
    let weight = if "━┃┏┓┗┛═║╔╗╚╝".contains(glyph) { 2.0 } else { 1.0 };
    Some(match glyph {
        "─" | "━" | "═" => (ACROSS, weight),
        "│" | "┃" | "║" => (DOWN, weight),
        "╭" | "┏" | "╔" => ("m4.5 19v-5q0-4.5 4.5-4.5", weight),
        "╮" | "┓" | "╗" => ("m4.5 19v-5q0-4.5-4.5-4.5", weight),
        "╰" | "┗" | "╚" => ("m4.5 0v5q0 4.5 4.5 4.5", weight),
        "╯" | "┛" | "╝" => ("m4.5 0v5q0 4.5-4.5 4.5", weight),
        "▌" => ("m2 0v19", 4.0),
        "▎" => ("m1 0v19", 2.0),
        "▐" => (DOWN, 4.0),
        _ => return None,
    })
}

pub fn render(screen: &Screen) -> String {
    let (rows, cols) = (screen.size().0.get(), screen.size().1.get());
    let (width, height) =
        (f64::from(cols) * CELL.0 + 2.0 * MARGIN, f64::from(rows) * CELL.1 + 2.0 * MARGIN);
    let paper = Pen::of(screen.cell(1, 0).unwrap()).paper;
    let (mut below, mut above) = (String::new(), String::new());
    for row in 0..rows {
        let cells: Vec<(u16, &Cell)> =
            (0..cols).map(|col| (col, screen.cell(row, col).unwrap())).collect();
        for run in cells.chunk_by(|a, b| Pen::of(a.1) == Pen::of(b.1)) {
            let (pen, x, y) = (Pen::of(run[0].1), left(run[0].0), MARGIN + f64::from(row) * CELL.1);
            if pen.paper != paper {
                let (width, fill) = (run.len() as f64 * CELL.0, &pen.paper);
                _ = writeln!(
                    below,
                    r#"<rect x="{x}" y="{y}" width="{width}" height="{}" fill="{fill}"/>"#,
                    CELL.1
                );
            }
            draw_run(&mut above, run, &pen, y);
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" width=\"{width}\" \
         height=\"{height}\" font-family=\"{FONT}\" font-size=\"15\">\n\
         <rect width=\"{width}\" height=\"{height}\" rx=\"8\" fill=\"{paper}\"/>\n\
         <g shape-rendering=\"crispEdges\">\n{below}</g>\n{above}</svg>\n"
    )
}

fn left(col: u16) -> f64 {
    MARGIN + f64::from(col) * CELL.0
}

/// Each word is placed by itself, so that a font of another width cannot shift a column.
fn draw_run(svg: &mut String, run: &[(u16, &Cell)], pen: &Pen, y: f64) {
    let is_letter =
        |cell: &Cell| cell.contents().chars().next().is_some_and(|c| c.is_ascii_graphic());
    let together = |a: &Cell, b: &Cell| match stroke(a.contents()) {
        Some(_) => a.contents() == b.contents(),
        None => is_letter(a) && is_letter(b),
    };
    for word in run.chunk_by(|a, b| together(a.1, b.1)) {
        let (x, ink) = (left(word[0].0), &pen.ink);
        let text: String = word.iter().map(|(_, cell)| cell.contents()).collect();
        if let Some((path, weight)) = stroke(word[0].1.contents()) {
            let path = match path.strip_suffix("h9") {
                Some(start) => format!("M{x} {y}{start}h{}", word.len() as f64 * CELL.0),
                None => word.iter().map(|(col, _)| format!("M{} {y}{path}", left(*col))).collect(),
            };
            _ = writeln!(
                svg,
                r#"<path d="{path}" fill="none" stroke="{ink}" stroke-width="{weight}"/>"#
            );
        } else if !text.trim().is_empty() {
            let text = text.replace('&', "&amp;").replace('<', "&lt;");
            let bold = if pen.bold { r#" font-weight="bold""# } else { "" };
            let italic = if pen.italic { r#" font-style="italic""# } else { "" };
            _ = writeln!(
                svg,
                r#"<text x="{x}" y="{}" fill="{ink}"{bold}{italic}>{text}</text>"#,
                y + 14.5
            );
        }
    }
}
