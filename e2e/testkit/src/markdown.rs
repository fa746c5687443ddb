//! Reads commands out of the manual.

/// The content of each fenced block that is marked `sh`.
pub fn shell_blocks(page: &str) -> impl Iterator<Item = &str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix("sh\n"))
}
