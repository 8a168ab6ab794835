//! The mask `blur`, for video frames in the binary Netpbm formats: grey (P5) and colour (P6).

use sworn_types::{Cell, Column, ColumnBuilder, Type};

const MAX_REGIONS: usize = 256;

/// Each frame with its regions painted over. A frame is null if it, or its regions, cannot be read.
pub(crate) fn blur(frames: &Column, regions: &Column) -> Column {
    let mut blurred = ColumnBuilder::new(Type::Bytes, frames.words().len());
    for row in 0..frames.words().len() {
        let frame = match (frames.cell(row), regions.cell(row)) {
            (Cell::Bytes(frame), Cell::Bytes(regions)) => paint(frame, regions),
            _ => None,
        };
        blurred.push(frame.as_deref().map_or(Cell::Null, Cell::Bytes));
    }
    blurred.finish()
}

/// Gives each region its mean colour. A weaker blur can often be undone.
fn paint(frame: &[u8], regions: &[u8]) -> Option<Vec<u8>> {
    let mut words = frame.splitn(5, u8::is_ascii_whitespace);
    let channels = match words.next()? {
        b"P5" => 1,
        b"P6" => 3,
        _ => return None,
    };
    let mut number = || str::from_utf8(words.next()?).ok()?.parse::<usize>().ok();
    let (width, height, _) = (number()?, number()?, number().filter(|&depth| depth < 256)?);
    let size = words.next()?.len();
    (width.checked_mul(height)?.checked_mul(channels)? == size).then_some(())?;

    let (mut frame, start) = (frame.to_vec(), frame.len() - size);
    for [x, y, across, down] in read_regions(str::from_utf8(regions).ok()?)? {
        let columns = x..x.saturating_add(across).min(width);
        let lines = y..y.saturating_add(down).min(height);
        for channel in (0..channels).filter(|_| !columns.is_empty() && !lines.is_empty()) {
            let samples = || {
                lines.clone().flat_map(|y| {
                    columns.clone().map(move |x| start + (y * width + x) * channels + channel)
                })
            };
            let mean = samples().map(|place| usize::from(frame[place])).sum::<usize>()
                / (columns.len() * lines.len());
            samples().for_each(|place| frame[place] = mean as u8);
        }
    }
    Some(frame)
}

/// Reads `x y width height`, with semicolons between regions, or `none`.
fn read_regions(text: &str) -> Option<Vec<[usize; 4]>> {
    let region = |text: &str| {
        let numbers =
            text.split([' ', ',']).filter(|word| !word.is_empty()).map(|word| word.parse().ok());
        numbers.collect::<Option<Vec<usize>>>()?.try_into().ok()
    };
    match text.trim() {
        "none" => Some(Vec::new()),
        text => text
            .split(';')
            .map(region)
            .collect::<Option<Vec<_>>>()
            .filter(|all| all.len() <= MAX_REGIONS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regions_are_flattened_and_anything_unreadable_is_withheld() {
        let frame = b"P5 3 2 255\n\x00\x0a\x14\x1e\x28\x32";
        assert_eq!(paint(frame, b"1 0 9 9").unwrap(), b"P5 3 2 255\n\x00\x1e\x1e\x1e\x1e\x1e");
        assert_eq!(paint(frame, b"7,7,1,1").unwrap(), frame);
        assert_eq!(paint(frame, b"none").unwrap(), frame);
        for regions in ["", "1 2 3", "0 0 1 1;", "-1 0 2 2"] {
            assert_eq!(paint(frame, regions.as_bytes()), None);
        }
        for frame in [&frame[..16], b"P5 99999999999 99999999999 255 ", b"JFIF"] {
            assert_eq!(paint(frame, b"none"), None);
        }
    }
}
