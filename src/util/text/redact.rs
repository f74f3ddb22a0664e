use std::borrow::Cow;

#[derive(Clone, Default)]
pub struct Redactor;

impl Redactor {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        values.into_iter().for_each(|value| crate::secret::learn([value.as_str()]));
        Self
    }

    pub fn of_env<'a>(env: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        crate::secret::learn_environment(env);
        Self
    }

    pub fn extend(&mut self, values: impl IntoIterator<Item = String>) {
        Self::new(values);
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        crate::secret::mask(text)
    }
}
