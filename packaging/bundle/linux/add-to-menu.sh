#!/bin/sh
# Puts the studio in this user's menu, and has it open .bstudio files. `--remove` undoes that.
# The bundle stays where it is, so run this again after moving it.
set -eu
cd "$(dirname "$0")"
data=${XDG_DATA_HOME:-$HOME/.local/share}
entry=$data/applications/bilinear-studio.desktop
icon=$data/icons/hicolor/scalable/apps/bilinear-studio.svg
type=$data/mime/packages/bilinear-studio.xml

case ${1:-} in
--remove)
    rm -f "$entry" "$icon" "$type"
    echo "Bilinear Studio is no longer in the menu."
    ;;
"")
    install -D -m 644 bilinear-studio.svg "$icon"
    install -D -m 644 bilinear-studio.xml "$type"
    mkdir -p "$data/applications"
    # An entry's command is unescaped twice: as a value, and then as a quoted argument.
    folder=$(pwd | sed 's/["`$\\]/\\&/g; s/\\/\\\\/g; s/%/%%/g')
    {
        grep -v '^Exec=' bilinear-studio.desktop
        printf 'Exec="%s/bilinear-studio-window" %%f\n' "$folder"
    } >"$entry"
    echo "Bilinear Studio is in the menu."
    ;;
*)
    echo "Usage: $0 [--remove]" >&2
    exit 2
    ;;
esac
# Not every desktop has these, or needs them.
update-mime-database "$data/mime" 2>/dev/null || true
update-desktop-database "$data/applications" 2>/dev/null || true
