from spotter.archive.index import FileFingerprint, IndexedLine, open_index

SEGMENT_SECONDS = 4
READABLE_FILES = ["east/clip.mp4", "long.MKV", "sign.png", "west/clip.mp4"]


def read_index_rows(index):
    """Check the integrity of `index`, and return all its lines."""
    with open_index(index) as opened_index:
        database = opened_index.database
        for table in "phrases", "wraps":
            database.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('integrity-check', 1)")
        query = "SELECT path, text, start, end, x, y FROM lines JOIN files ON files.id = file"
        return sorted(database.execute(query))


def write_index(index, archive, lines_by_path):
    """Store lines. A string becomes a line that starts at its position in seconds."""
    with open_index(index, create=True) as opened_index:
        opened_index.sync_file_list(archive, lines_by_path)
        for path, items in lines_by_path.items():
            lines = [
                IndexedLine(item, start, start + 1, 0.9, start + 0.2, 8, 8, 40, 20)
                if isinstance(item, str)
                else item
                for start, item in enumerate(items)
            ]
            opened_index.store_file(path, FileFingerprint("0", "", ""), lines)
    return index
