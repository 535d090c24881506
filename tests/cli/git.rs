//! `stdiff git-diff`, with the arguments that git passes. scripts/check-git.sh runs it under git and Git LFS.

use crate::support::*;

#[test]
fn changed_added_deleted_and_renamed_files_exit_0() {
    let desk = Desk::pair(&llama(1), &tuned(&llama(1), 0.1));
    for (args, words) in [
        ("m a 1f 100644 b 00 100644", ["a/m", "6 changed"]),
        ("m /dev/null . . b 2f 100644", ["added", "q_proj"]),
        ("m a 1f 100644 /dev/null . .", ["deleted", "q_proj"]),
        (
            "old a 1f 100644 a 1f 100644 new similarity",
            ["\"old\" → \"new\"", "6 unchanged"],
        ),
        ("m a 1f 120000 b 2f 120000", ["\"m\"", "symbolic link"]),
        ("m", ["\"m\"", "unmerged"]),
    ] {
        let text = desk.exits(0, &format!("git-diff {args}"));
        assert!(words.iter().all(|word| text.contains(word)), "{text}");
    }
}

#[test]
fn a_pointer_without_its_object_says_how_to_fetch_it() {
    let desk = Desk::pair(&llama(1), &llama(1));
    desk.write(
        "pointer",
        "version https://git-lfs.github.com/spec/v1\noid sha256:aa\nsize 9\n",
    );
    desk.refuses(
        "git-diff m pointer 1f 100644 b 00 100644",
        &["a/m", "git lfs fetch"],
    );
}
