# shellcheck shell=bash
# Defines the functions that the download scripts share. An interrupted download continues where it stopped.
# Installed copies of the scripts write under the current folder by default, not under datasets/.

# shellcheck source=mpi_scripts/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../mpi_scripts/common.sh"

# fetch URL FILE CHECK...: downloads URL to FILE, unless FILE exists. The download is kept only if the
# command `CHECK... FILE` succeeds.
fetch() {
  local url=$1 file=$2
  [[ ! -e $file ]] || return 0
  mkdir -p "$(dirname "$file")"
  curl --fail --location --retry 3 --continue-at - --output "$file.partial" --url "$url"
  if ! "${@:3}" "$file.partial"; then
    rm "$file.partial"
    echo "$url did not give a whole archive of the data; the script's header says how to name a mirror." >&2
    exit 1
  fi
  mv "$file.partial" "$file"
}

# tar_holds PATTERN FILE and zip_holds PATTERN FILE succeed if the archive FILE is intact and has a member
# whose name matches PATTERN.
tar_holds() { tar -tzf "$2" | grep -E "$1" >/dev/null; }
zip_holds() { unzip -tqq "$2" && unzip -Z1 "$2" | grep -E "$1" >/dev/null; }

# unpack ARCHIVE FOLDER: extracts the archive's single top-level folder as FOLDER, unless FOLDER exists.
unpack() {
  [[ ! -e $2 ]] || return 0
  local staging
  staging=$(mktemp -d "$2.partial-XXXXXX")
  case $1 in
    *.zip) unzip -q "$1" -d "$staging" ;;
    *) tar -xzf "$1" -C "$staging" --no-same-owner ;;
  esac
  mv -T "$staging"/*/ "$2"
  rm -r "$staging"
}
