//! Finds a password in the text of a `.pgpass` file.

/// The password of the first line that matches host, port, database and user.
pub(super) fn find(content: &str, wanted: [&str; 4]) -> Option<String> {
    let mut lines = content.lines().filter(|line| !line.starts_with('#'));
    lines.find_map(|mut rest| {
        for value in wanted {
            rest = match rest.strip_prefix("*:") {
                Some(after) => after,
                None => {
                    Some(take_field(rest))
                        .filter(|(field, _)| field == value)?
                        .1
                }
            };
        }
        Some(take_field(rest).0).filter(|password| !password.is_empty())
    })
}

fn take_field(text: &str) -> (String, &str) {
    let mut chars = text.chars();
    let mut field = String::new();
    while let Some(c) = chars.next() {
        match c {
            ':' => break,
            '\\' => field.push(chars.next().unwrap_or('\\')),
            _ => field.push(c),
        }
    }
    (field, chars.as_str())
}
