//! One line of a configuration file, by the rules of PostgreSQL's `guc-file.l`.

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Line {
    Blank,
    /// The name is in lower case, since PostgreSQL ignores its case.
    Setting {
        name: String,
        value: Vec<u8>,
    },
    Malformed,
}

impl Line {
    pub fn parse(line: &[u8]) -> Self {
        let is_blank = |text: &[u8]| matches!(text.trim_ascii_start(), [] | [b'#', ..]);
        if is_blank(line) {
            return Self::Blank;
        }
        let in_name =
            |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | 0x80..);
        let (name, rest) = split_while(line.trim_ascii_start(), in_name);
        let rest = rest.trim_ascii_start();
        let rest = rest.strip_prefix(b"=").unwrap_or(rest).trim_ascii_start();
        match take_value(rest) {
            Some((value, rest)) if !name.is_empty() && is_blank(rest) => {
                let name = String::from_utf8_lossy(name).to_ascii_lowercase();
                Self::Setting { name, value }
            }
            _ => Self::Malformed,
        }
    }
}

/// The line that gives `name` exactly this value.
pub(super) fn setting(name: &str, value: &str) -> String {
    let value = value.replace('\\', r"\\").replace('\'', "''");
    format!(
        "{name} = '{}'\n",
        value.replace('\n', r"\n").replace('\r', r"\r")
    )
}

fn split_while(text: &[u8], belongs: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|&&byte| belongs(byte)).count())
}

fn take_value(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let Some(mut rest) = text.strip_prefix(b"'") else {
        let (word, rest) = split_while(text, |byte| !byte.is_ascii_whitespace() && byte != b'#');
        return (!word.is_empty()).then(|| (word.into(), rest));
    };
    let mut value = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] => return None,
            [b'\'', b'\'', after @ ..] => (b'\'', after),
            [b'\'', after @ ..] => return Some((value, after)),
            [b'\\', b'0'..=b'7', ..] => {
                let octal = rest[1..]
                    .iter()
                    .take(3)
                    .take_while(|byte| matches!(byte, b'0'..=b'7'));
                let byte = octal
                    .clone()
                    .fold(0u8, |sum, digit| sum << 3 | (digit - b'0'));
                (byte, &rest[1 + octal.count()..])
            }
            [b'\\', escaped, after @ ..] => (unescape(*escaped), after),
            [byte, after @ ..] => (*byte, after),
        };
        value.push(byte);
        rest = after;
    }
}

fn unescape(letter: u8) -> u8 {
    match letter {
        b'b' => 0x08,
        b'f' => 0x0C,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        other => other,
    }
}
