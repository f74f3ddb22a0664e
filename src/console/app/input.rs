//! Decides who gets a key, a paste or a click.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Position;

use super::{App, Effect, Notice, Request};
use crate::approval::slash::Slash;
use crate::console::commands::UiCommand;
use crate::console::grid::Grid;
use crate::console::keys::{Action, INTERRUPT, Scope};
use crate::console::overlay::{IGNORED, Outcome, Overlay, Stroke};
use crate::console::term::{Burst, Input, Mouse};
use crate::console::widgets::Pager;

impl App {
    pub fn input(&mut self, burst: Burst) {
        let typed = |input: &&Input| matches!(input, Input::Key(_) | Input::Paste(_));
        let mut left = burst.inputs.iter().filter(typed).count();
        let alone = left == 1 && burst.after_pause;
        if left > 0 && !self.is_unseen() {
            self.notice = None;
        }
        // Words that come all at once are a pasted report, whatever keys their letters are.
        let is_key = |input: &Input, c| *input == Input::Key(KeyCode::Char(c).into());
        let words = burst.inputs.split_first().is_some_and(|(first, rest)| {
            !is_key(first, ':')
                && !is_key(first, '/')
                && rest.iter().any(|input| is_key(input, ' '))
        });
        if words && self.scope() == Scope::Home && self.overlay.is_none() {
            self.home.paste("", &self.context.vocabulary);
        }
        for input in burst.inputs {
            left -= usize::from(typed(&&input));
            let stroke = Stroke { at: burst.at, alone, last: left == 0 };
            match input {
                Input::Background { light } => self.context.appearance.background_is(light),
                Input::Key(key) if key == INTERRUPT => self.interrupt(),
                // It was meant for whatever was on screen before.
                input if self.is_unseen() => self.drop_input(&input),
                Input::Key(key) if self.cramped => self.cramped_key(key),
                _ if self.cramped => {}
                input if self.early.is_some() && self.overlay.is_none() => {
                    self.early_input(input, stroke)
                }
                Input::Key(key) => self.key(key, stroke),
                Input::Paste(text) => self.paste(&text),
                Input::Mouse(mouse, x, y) => self.mouse(mouse, Position::new(x, y)),
            }
        }
    }

    /// Of the console's own keys, only those that need no run work here.
    fn early_input(&mut self, input: Input, stroke: Stroke) {
        let Some(early) = &mut self.early else { return };
        let action = match &input {
            Input::Key(key) => self.context.appearance.keys.action(Scope::Review, key),
            _ => None,
        };
        let request = match action {
            Some(action @ (Action::Repaint | Action::Suspend)) => self.act(action),
            Some(action @ (Action::Quit | Action::Help)) if !early.is_typing() => self.act(action),
            _ => early.input(input, stroke, &self.context),
        };
        request.into_iter().for_each(|request| self.request(request));
    }

    /// Opens a field with the first of these inputs, and types the others until it closes.
    pub(super) fn type_into_field(&mut self, inputs: Vec<(Input, Stroke)>) {
        for (input, stroke) in inputs {
            match input {
                Input::Key(key) => self.key(key, stroke),
                Input::Paste(text) => self.paste(&text),
                Input::Mouse(..) | Input::Background { .. } => {}
            }
            if self.overlay.is_none() {
                return;
            }
        }
    }

    /// Quitting is the one thing that means the same on every screen.
    fn drop_input(&mut self, input: &Input) {
        if let Input::Key(key) = input {
            self.quit_on(key);
        }
        if let Some(dialog) = self.dialog().filter(|_| *input == Input::Key(KeyCode::Enter.into()))
        {
            dialog.complaint = Some(IGNORED.to_owned());
        }
    }

    /// With nothing to see, the only thing to do is to leave.
    fn cramped_key(&mut self, key: KeyEvent) {
        if key.code == KeyCode::Esc {
            self.overlay.take_if(|overlay| !matches!(overlay, Overlay::Starting(_)));
        } else {
            self.quit_on(&key);
        }
    }

    fn quit_on(&mut self, key: &KeyEvent) {
        if self.overlay.is_none()
            && self.context.appearance.keys.action(self.scope(), key) == Some(Action::Quit)
        {
            self.request(Request::UiCommand(UiCommand::Quit));
        }
    }

    fn interrupt(&mut self) {
        if let Some(early) = self.early.as_mut().filter(|_| self.launching.is_some()) {
            self.overlay = None;
            return match early.is_stopping() {
                true => self.request(Request::UiCommand(UiCommand::Quit)),
                false => early.interrupt(),
            };
        }
        let run = self.run_screen.as_ref().map(|run_screen| &run_screen.run);
        let overlay = self.overlay.take();
        match (run, overlay) {
            (_, Some(Overlay::Starting(_))) => self.effects.push(Effect::Quit),
            (_, Some(overlay)) if overlay.has_field() => {}
            (Some(run), _) if run.is_running() => {
                self.request(Request::UiCommand(UiCommand::Slash(Slash::Stop(None))));
            }
            (_, Some(Overlay::Dialog(dialog))) if dialog.is_quit() => {
                self.effects.push(Effect::Quit)
            }
            (_, Some(_)) => {}
            (_, None) if self.on_grid && self.grid.as_ref().is_some_and(Grid::is_running) => {
                self.grid.iter().for_each(Grid::stop)
            }
            (None, None) if self.home.is_typing() => self.home.cancel(&self.context.vocabulary),
            (_, None) => self.request(Request::UiCommand(UiCommand::Quit)),
        }
    }

    fn key(&mut self, key: KeyEvent, stroke: Stroke) {
        let scope = self.scope();
        let action = self.context.appearance.keys.action(scope, &key);
        let reaches_past = self.reaches_past_fields(key, action);
        if let Some(overlay) = self.overlay.as_mut().filter(|_| !reaches_past) {
            return match overlay.key(key, stroke, &self.context) {
                Outcome::Stay => {}
                Outcome::Complain(error) => self.notice = Some(Notice::bad(error)),
                Outcome::Close(request) => {
                    self.overlay = None;
                    request.into_iter().for_each(|request| self.request(request));
                }
                Outcome::Try(request) => match (self.attempt(request), self.dialog()) {
                    (Ok(()), _) => self.overlay = None,
                    (Err(error), Some(dialog)) => dialog.complaint = Some(error),
                    (Err(error), None) => self.notice = Some(Notice::bad(error)),
                },
            };
        }
        let request = match action {
            _ if scope == Scope::Home
                && !reaches_past
                && (self.home.is_typing() || self.home.starts_typing(key, action)) =>
            {
                self.home.typed(key, stroke.last, &self.context.vocabulary)
            }
            Some(action) => self.act(action),
            None if key.code == KeyCode::Char('/') => self.act(Action::Command),
            None => {
                let plain = (key.modifiers - KeyModifiers::SHIFT).is_empty();
                key.code
                    .as_char()
                    .filter(|c| plain && *c != ' ')
                    .and_then(|c| self.steering(&c.to_string()))
            }
        };
        request.into_iter().for_each(|request| self.request(request));
    }

    /// Whether a key has its action even in a field or under an overlay, where it loses nothing.
    fn reaches_past_fields(&self, key: KeyEvent, action: Option<Action>) -> bool {
        let is_harmless = match action {
            Some(Action::Repaint | Action::Suspend) => true,
            Some(Action::Requests) => {
                matches!(self.overlay, None | Some(Overlay::Page(..) | Overlay::Help(..)))
            }
            _ => false,
        };
        is_harmless && key.modifiers == KeyModifiers::CONTROL
    }

    fn act(&mut self, action: Action) -> Option<Request> {
        Some(match (action, &mut self.run_screen) {
            (Action::Quit, _) => Request::UiCommand(UiCommand::Quit),
            (Action::StartReplay, _) => Request::UiCommand(UiCommand::Replay),
            (Action::Help, _) => Overlay::Help(self.scope(), Pager::default()).into(),
            (Action::Command, _) => {
                self.read_branches();
                Overlay::command(&self.context.vocabulary).into()
            }
            (Action::Allow, _) => self.offer_answer(true),
            (Action::Refuse, _) => self.offer_answer(false),
            (Action::Requests, _) => Request::NextWaiting(None),
            (Action::Steer, _) => self
                .steering("")
                .unwrap_or_else(|| Notice::info("No agent is at work in this run.").into()),
            (Action::Repaint, _) => Request::Effect(Effect::Repaint),
            (Action::Suspend, _) => Request::Effect(Effect::Suspend),
            (_, Some(run_screen)) => run_screen.act(action, &self.context)?,
            (_, None) if self.on_grid => self.shown_grid()?.act(action)?,
            (_, None) => self.home.act(action)?,
        })
    }

    /// Opens the field for words to the agent, if one is at work on screen.
    fn steering(&self, start: &str) -> Option<Request> {
        let run_screen =
            self.run_screen.as_ref().filter(|run_screen| run_screen.scope() == Scope::Live);
        run_screen
            .filter(|run_screen| run_screen.run.state.agent_works())
            .map(|_| Overlay::steer(start, &self.context.vocabulary).into())
    }

    fn paste(&mut self, text: &str) {
        match (&mut self.overlay, &self.run_screen) {
            (Some(overlay), _) => overlay.paste(text, &self.context.vocabulary),
            (None, None) if !self.on_grid => self.home.paste(text, &self.context.vocabulary),
            (None, _) => {
                let ignored = || Notice::info("The paste was ignored: no field is open.").into();
                self.request(self.steering(text).unwrap_or_else(ignored));
            }
        }
    }

    fn mouse(&mut self, mouse: Mouse, at: Position) {
        let request = match (&mut self.overlay, mouse, &mut self.run_screen) {
            (Some(overlay), Mouse::Wheel(rows), _) => return overlay.scroll(rows),
            (Some(_), ..) => None,
            (None, _, Some(run_screen)) => run_screen.mouse(mouse, at),
            (None, _, None) if self.on_grid => {
                self.shown_grid().and_then(|grid| grid.mouse(mouse, at))
            }
            (None, _, None) => self.home.mouse(mouse, at),
        };
        if mouse == Mouse::Click {
            self.notice = None;
        }
        request.into_iter().for_each(|request| self.request(request));
    }
}
