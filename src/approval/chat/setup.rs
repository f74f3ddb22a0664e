//! Finds the rooms that the environment and the config name. A variable wins over its key.

use reqwest::Url;

use super::matrix::{self, Matrix};
use super::zulip::{self, Zulip};
use super::{Room, Service};
use crate::config::chat::{ChatSettings, MatrixSection, ZulipSection};
use crate::sandbox::Env;

/// Each room that is set up, or else what is wrong with a set-up that was begun.
pub fn rooms(settings: &ChatSettings, env: &Env) -> Vec<Result<Room, String>> {
    let given = Given(env);
    let found = [
        (matrix::TITLE, given.matrix(&settings.matrix)),
        (zulip::TITLE, given.zulip(&settings.zulip)),
    ];
    let named = |(title, room): (&str, Result<Option<Room>, String>)| {
        room.map_err(|problem| format!("{title} is not used: {problem}.")).transpose()
    };
    found.into_iter().filter_map(named).collect()
}

struct Given<'a>(&'a Env);

impl Given<'_> {
    fn matrix(&self, config: &MatrixSection) -> Result<Option<Room>, String> {
        let needed = [
            ("MATRIX_HOMESERVER", &config.homeserver),
            ("MATRIX_ROOM_ID", &config.room_id),
            ("MATRIX_TOKEN", &None),
        ];
        let Some([server, room, token]) = self.all(needed)? else { return Ok(None) };
        if !room.starts_with('!') {
            return Err("MATRIX_ROOM_ID must be the room's internal id, which starts with `!` \
                        and is in its advanced settings"
                .to_owned());
        }
        let allowed = self.list("MATRIX_ALLOWED_USERS", &config.allowed_users);
        if let Some(odd) = allowed.iter().find(|id| !(id.starts_with('@') && id.contains(':'))) {
            return Err(format!("the allowed user `{odd}` must be a whole id, as in `@ada:x.org`"));
        }
        let matrix = Matrix::new(address("MATRIX_HOMESERVER", &server)?, room, token);
        Ok(Some(Room { service: Service::Matrix(matrix), approvers: allowed }))
    }

    fn zulip(&self, config: &ZulipSection) -> Result<Option<Room>, String> {
        let needed = [
            ("ZULIP_SITE", &config.site),
            ("ZULIP_EMAIL", &config.email),
            ("ZULIP_API_KEY", &None),
            ("ZULIP_STREAM", &config.stream),
        ];
        let Some([site, email, key, stream]) = self.all(needed)? else { return Ok(None) };
        let topic = self.one("ZULIP_TOPIC", &config.topic).unwrap_or("Patch Desk".to_owned());
        // The server would cut it, and then nothing would be found under the name given.
        if topic.chars().count() > 60 {
            return Err("ZULIP_TOPIC can have at most 60 characters".to_owned());
        }
        let zulip = Zulip::new(address("ZULIP_SITE", &site)?, email, key, stream, topic);
        let allowed = self.list("ZULIP_ALLOWED_USERS", &config.allowed_users);
        Ok(Some(Room { service: Service::Zulip(zulip), approvers: allowed }))
    }

    fn one(&self, variable: &str, config: &Option<String>) -> Option<String> {
        let values = self.0.get(variable).into_iter().chain(config);
        values.map(|value| value.trim()).find(|value| !value.is_empty()).map(str::to_owned)
    }

    /// `None` if not one of them is given.
    fn all<const N: usize>(
        &self,
        needed: [(&str, &Option<String>); N],
    ) -> Result<Option<[String; N]>, String> {
        let values = needed.map(|(variable, config)| (variable, self.one(variable, config)));
        let missing: Vec<&str> =
            values.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| *name).collect();
        match missing.len() {
            0 => Ok(Some(values.map(|(_, value)| value.unwrap_or_default()))),
            count if count == N => Ok(None),
            _ => Err(format!("set {} too", missing.join(" and "))),
        }
    }

    fn list(&self, variable: &str, config: &Option<Vec<String>>) -> Vec<String> {
        let Some(list) = self.one(variable, &None) else {
            return config.clone().unwrap_or_default();
        };
        list.replace(',', " ").split_whitespace().map(str::to_owned).collect()
    }
}

fn address(variable: &str, given: &str) -> Result<Url, String> {
    let whole = if given.contains("://") { given.to_owned() } else { format!("https://{given}") };
    let usable = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
    };
    Url::parse(&whole).ok().filter(usable).ok_or_else(|| {
        format!("{variable} must be an address like https://chat.example.org, with no password")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(settings: &ChatSettings, env: &[(&str, &str)]) -> Vec<Result<String, String>> {
        let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        rooms(settings, &env).into_iter().map(|room| room.map(|room| room.address())).collect()
    }

    #[test]
    fn half_a_set_up_is_named_and_the_environment_overrides_the_config() {
        let mut settings = ChatSettings::default();
        assert_eq!(found(&settings, &[("MATRIX_TOKEN", " ")]), []);
        settings.matrix.homeserver = Some("matrix.example.org/".to_owned());
        settings.matrix.room_id = Some("!config".to_owned());
        assert_eq!(
            found(&settings, &[]),
            [Err("Matrix is not used: set MATRIX_TOKEN too.".into())]
        );
        assert_eq!(
            found(&settings, &[("MATRIX_TOKEN", "t"), ("MATRIX_ROOM_ID", "!env")]),
            [Ok("https://matrix.example.org/ !env".into())]
        );
    }

    #[test]
    fn a_bad_value_is_named_without_showing_a_password() {
        let good =
            [("MATRIX_HOMESERVER", "x.org"), ("MATRIX_ROOM_ID", "!a"), ("MATRIX_TOKEN", "t")];
        for (bad, posted) in [
            (("MATRIX_HOMESERVER", "https://a:hunter2@x.org"), "must be an address"),
            (("MATRIX_ROOM_ID", "#desk:x.org"), "internal id"),
            (("MATRIX_ALLOWED_USERS", "@ada:x.org, bob"), "`bob` must be a whole id"),
        ] {
            let env = [&good[..], &[bad]].concat();
            let problem = found(&ChatSettings::default(), &env).remove(0).unwrap_err();
            assert!(problem.contains(posted) && !problem.contains("hunter2"), "{problem}");
        }
    }
}
