//! Names the parts of a fused tensor by what tells them apart, so that every layer has one message.

/// The order of more parts than this shows in the first of them, as that of 0, 1, 10, 11, 2 does.
const MAX_LISTED: usize = 12;

/// Such as "q_proj, k_proj, v_proj", or "64 tensors numbered 0 to 63". It takes two names or more.
pub(super) fn in_order(names: &[&str]) -> String {
    let labels = labels(names);
    let count = labels.len();
    let numbers: Option<Vec<u64>> = labels.iter().map(|label| label.parse().ok()).collect();
    if let Some(numbers) = &numbers
        && numbers.is_sorted_by(|number, next| number.checked_add(1) == Some(*next))
    {
        return format!(
            "{count} tensors numbered {} to {}",
            labels[0],
            labels[count - 1]
        );
    }
    let mut listed = labels[..count.min(MAX_LISTED)].join(", ");
    if count > MAX_LISTED {
        listed += ", …";
    }
    if numbers.is_some() {
        format!("{count} tensors numbered {listed}")
    } else if count > MAX_LISTED {
        format!("{count} tensors {listed}")
    } else {
        listed
    }
}

/// Each name without the segments that all start or end with. One segment is always left.
fn labels(names: &[&str]) -> Vec<String> {
    let split: Vec<Vec<&str>> = names.iter().map(|name| name.split('.').collect()).collect();
    let mut rests: Vec<&[&str]> = split.iter().map(Vec::as_slice).collect();
    while rests
        .iter()
        .all(|rest| rest.len() > 1 && rest.first() == rests[0].first())
    {
        for rest in &mut rests {
            rest.split_off_first();
        }
    }
    while rests
        .iter()
        .all(|rest| rest.len() > 1 && rest.last() == rests[0].last())
    {
        for rest in &mut rests {
            rest.split_off_last();
        }
    }
    rests.iter().map(|rest| rest.join(".")).collect()
}
