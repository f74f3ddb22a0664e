//! Draws the frame around every screen: header, footer, notice and overlay.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::{App, Notice};
use crate::console::describe;
use crate::console::keys::Scope;
use crate::console::theme::Theme;
use crate::console::widgets::{self, Para, Row, StyledLine, Tone};
use crate::util::text::words;

const SMALLEST: (u16, u16) = (40, 12);

impl App {
    pub fn draw(&mut self, area: Rect, buf: &mut Buffer) {
        let appearance = &self.context.appearance;
        let theme = &appearance.theme;
        buf.set_style(area, theme.base);
        self.cramped = area.width < SMALLEST.0 || area.height < SMALLEST.1;
        if self.cramped {
            let need = format!("Needs {}x{}. Approval is off.", SMALLEST.0, SMALLEST.1);
            let paras = [Para::new(Tone::Warning, "Too small."), Para::new(Tone::Text, need)];
            return widgets::draw_paras(&paras, area, buf, theme);
        }
        let [header, body, footer] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(area);
        let answerable = self.run_on_screen().filter(|_| self.scope() == Scope::Live);
        let body = self.requests.draw(body, buf, appearance, answerable);
        let (hints, above_prompt) = match (&mut self.run_screen, &mut self.grid) {
            (Some(run_screen), _) => {
                let reserved = self.overlay.as_ref().map_or(0, |overlay| overlay.reserved(body));
                let free = Rect { height: body.height - reserved, ..body };
                run_screen.draw(free, buf, &self.context);
                (run_screen.hints(), free)
            }
            (None, Some(grid)) if self.on_grid => {
                grid.draw(body, buf, theme);
                (grid.hints(), body)
            }
            (None, _) => (self.home.hints(), self.home.draw(body, buf, theme)),
        };
        buf.set_style(header, theme.bar);
        self.header(area.width).draw(header, buf, theme);
        buf.set_style(footer, theme.bar);
        let hints = self.overlay.as_ref().map_or(hints, |overlay| overlay.hints());
        hints.row(&appearance.keys, footer.width - 2).draw(widgets::inset(footer, 1), buf, theme);
        if let Some(overlay) = &mut self.overlay {
            overlay.draw(body, footer, buf, appearance);
        }
        if let Some(notice) = &self.notice {
            notice.draw(above_prompt, buf, theme);
        }
    }

    fn header(&self, width: u16) -> Row {
        let name = StyledLine::badge(Tone::Info, "Patch Desk").space();
        let Some(run_screen) = &self.run_screen else {
            if let Some(grid) = self.grid.as_ref().filter(|_| self.on_grid) {
                let title = grid.title();
                return Row { left: name.then(title.left), ..title };
            }
            let running = self.parked.iter().filter(|run_screen| run_screen.run.is_live()).count();
            let right = match running {
                0 => StyledLine::default(),
                _ => StyledLine::new(
                    Tone::Info,
                    format!("● {} in this console ", words::count(running, "live run")),
                ),
            };
            return Row { left: name, right };
        };
        let (state, roomy) = (&run_screen.run.state, width >= 130);
        let mut right = describe::caveats(state, roomy);
        if roomy {
            let whereabouts =
                format!(" {}  {} ", describe::repo_name(&state.setup.repo), run_screen.run.id());
            right = right.and(Tone::Muted, whereabouts);
        }
        let name = if width < 60 { StyledLine::default() } else { name };
        Row { left: name.and(Tone::Title, &state.setup.title), right }
    }
}

impl Notice {
    /// Over the foot of `area`, so that nothing moves when it comes and goes.
    fn draw(&self, area: Rect, buf: &mut Buffer, theme: &Theme) {
        let paras = [Para::new(Tone::Title, &self.1)];
        let height = (widgets::height_of(&paras, area.width - 4).min(4) + 2).min(area.height);
        let area = Rect { y: area.bottom() - height, height, ..area };
        let inner = widgets::dialog(area, buf, theme, &StyledLine::default(), self.0);
        widgets::draw_paras(&paras, widgets::inset(inner, 1), buf, theme);
    }
}
