//! How pgthaw is pointed at a repository.

use std::collections::BTreeMap;
use std::path::Path;

/// A repository's URL, with the variables that reach it.
#[derive(Clone, Debug)]
pub struct Store {
    pub url: String,
    pub variables: BTreeMap<String, String>,
}

impl Store {
    pub fn at(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            variables: BTreeMap::new(),
        }
    }

    pub fn directory(path: impl AsRef<Path>) -> Self {
        Self::at(path.as_ref().to_str().unwrap())
    }

    #[must_use]
    pub fn with(mut self, variable: &str, value: impl ToString) -> Self {
        self.variables
            .insert(variable.to_owned(), value.to_string());
        self
    }

    #[must_use]
    pub fn with_url(mut self, url: impl Into<String>) -> Self {
        self.url = url.into();
        self
    }
}
