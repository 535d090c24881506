name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-22.04, name: linux-x86_64 }
          - { os: ubuntu-22.04-arm, name: linux-aarch64 }
          - { os: macos-latest, name: macos-aarch64 }
          - { os: windows-latest, name: windows-x86_64, suffix: .exe }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      NAME: stdiff-${{ matrix.name }}
      BINARY: stdiff${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v4
      - name: Build the wheel and the archive
        run: |
          pipx run maturin build --release --locked --out dist
          cargo build --release --locked
          mkdir "$NAME"
          cp "target/release/$BINARY" README.md LICENSE-* "$NAME"
          "$NAME/$BINARY" man >"$NAME/stdiff.1"
          for shell in bash zsh fish; do "$NAME/$BINARY" completions "$shell" >"$NAME/stdiff.$shell"; done
          tar -czf "dist/$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
