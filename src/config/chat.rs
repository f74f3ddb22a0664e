//! Declares and merges the `[chat]` section. Tokens come only from the environment.

use color_eyre::eyre::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Ignored;

/// Where requests and notices go, and who may answer there. The environment overrides each key.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChatSection {
    pub matrix: Option<MatrixSection>,
    pub zulip: Option<ZulipSection>,
}

/// A Matrix room without encryption. The bot's token is in `MATRIX_TOKEN`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MatrixSection {
    /// As in `https://matrix.example.org`.
    pub homeserver: Option<String>,
    /// Starts with `!`.
    pub room_id: Option<String>,
    /// Who may give commands, as in `@ada:example.org`. With no list, nobody.
    pub allowed_users: Option<Vec<String>>,
}

/// A Zulip topic. The bot's key is in `ZULIP_API_KEY`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ZulipSection {
    /// As in `https://example.zulipchat.com`.
    pub site: Option<String>,
    /// The bot's.
    pub email: Option<String>,
    /// The channel's name.
    pub stream: Option<String>,
    /// By default, `Patch Desk`.
    pub topic: Option<String>,
    /// Who may give commands, by email or by user id. With no list, nobody.
    pub allowed_users: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChatSettings {
    pub matrix: MatrixSection,
    pub zulip: ZulipSection,
}

impl ChatSettings {
    /// Every key loosens: an address would be sent the token, and a list gives the right to approve.
    pub(super) fn add(&mut self, given: ChatSection, trusted: bool) -> Result<Ignored> {
        if !trusted {
            return Ok(super::named_if(&[
                ("chat.matrix", given.matrix.is_some()),
                ("chat.zulip", given.zulip.is_some()),
            ]));
        }
        let (new, old) = (given.matrix.unwrap_or_default(), std::mem::take(&mut self.matrix));
        self.matrix = MatrixSection {
            homeserver: new.homeserver.or(old.homeserver),
            room_id: new.room_id.or(old.room_id),
            allowed_users: new.allowed_users.or(old.allowed_users),
        };
        let (new, old) = (given.zulip.unwrap_or_default(), std::mem::take(&mut self.zulip));
        self.zulip = ZulipSection {
            site: new.site.or(old.site),
            email: new.email.or(old.email),
            stream: new.stream.or(old.stream),
            topic: new.topic.or(old.topic),
            allowed_users: new.allowed_users.or(old.allowed_users),
        };
        Ok(Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trusted_file_says_where_chat_is_and_who_may_answer() {
        let section = |text| toml::from_str::<ChatSection>(text).unwrap();
        let mut settings = ChatSettings::default();
        settings.add(section("matrix.room_id = '!a'"), true).unwrap();
        settings.add(section("matrix.allowed_users = ['@ada:x']"), true).unwrap();
        let ignored = settings.add(section("matrix.allowed_users = ['@eve:x']"), false).unwrap();
        assert_eq!(ignored, ["chat.matrix"]);
        assert_eq!(settings.matrix.room_id.unwrap(), "!a");
        assert_eq!(settings.matrix.allowed_users.unwrap(), ["@ada:x"]);
    }
}
