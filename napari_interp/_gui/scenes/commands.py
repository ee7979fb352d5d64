"""Saving, opening and recovering, as the menu, the start page and the Open widget offer them.

The rest of this package is imported only when one of these is used, so the window starts without it.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari.utils.notifications import show_error, show_info, show_warning
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QAction, QFileDialog, QMessageBox

from napari_interp._core.errors import EXPECTED, error_text
from napari_interp._gui.docks import main_window
from napari_interp._gui.layers.origins import recipe_of
from napari_interp._gui.qt.saving import ask_where_to_save
from napari_interp._gui.scenes.abandoned import Abandoned, abandoned_on
from napari_interp._gui.scenes.recent import SUFFIX
from napari_interp._gui.session import session_of
from napari_interp._recipes.steps import FromFile

SAVE_KEYS = "Ctrl+Shift+S"
"""napari has Ctrl+S and Ctrl+Alt+S for its layers."""
_Button = QMessageBox.StandardButton


def _told(action: Callable[[], list[str]]) -> list[str] | None:
    """Show an action's notes and return them, or show its error and return None."""
    try:
        notes = action()
    except EXPECTED as error:
        show_error(error_text(error))
        return None
    if notes:
        show_warning(" ".join(notes))
    return notes


def _soon(action: Callable[[], list[str]]) -> None:
    """Open something once the click is over, since that closes the widget whose button was clicked."""
    QTimer.singleShot(0, partial(_told, action))


def _proposed_name(viewer: Any) -> Path:
    """Return the last scene, or else a name beside the first file, so that the two can move together."""
    session = session_of(viewer)
    if scenes := [path for path in session.scenes.values() if path not in session.packed_scenes]:
        return scenes[-1]
    files = [recipe.path for recipe in map(recipe_of, viewer.layers) if isinstance(recipe, FromFile)]
    return (files[0].parent if files else Path()) / f"work{SUFFIX}"


def ask_to_save(viewer: Any, *, pack: bool = False) -> Path | None:
    """Save a scene where the user says, and return its path if it holds everything."""
    from napari_interp._gui.scenes.saving import save

    proposed = _proposed_name(viewer)
    if pack:
        proposed = proposed.with_stem(f"{proposed.stem.removesuffix(' packed')} packed")
    title = "Save a scene with all its data" if pack else "Save a scene"
    path = ask_where_to_save(main_window(viewer), title, str(proposed), f"Scenes (*{SUFFIX})")
    if path is None or _told(partial(save, viewer, path, pack=pack)) != []:
        return None
    show_info(f"Saved {path.name}.")
    return path


def open_soon(viewer: Any, path: Path) -> None:
    from napari_interp._gui.scenes.opening import load

    _soon(partial(load, viewer, path))


def ask_to_open(viewer: Any) -> None:
    start = str(_proposed_name(viewer).parent)
    path, _ = QFileDialog.getOpenFileName(main_window(viewer), "Open a scene", start, f"Scenes (*{SUFFIX})")
    if path:
        open_soon(viewer, Path(path))


def recover_soon(viewer: Any, work: Abandoned) -> None:
    """Open recovery data. If its files have moved, the user is asked where one of them is now."""
    from napari_interp._gui.scenes.opening import recover

    if lost := next((name for name in work.files if not work.locate(name).exists()), None):
        title, is_folder = f"Where is {Path(lost).name} now?", len(work.files[lost]) == 1
        window = main_window(viewer)
        if is_folder:
            found = QFileDialog.getExistingDirectory(window, title)
        else:
            found = QFileDialog.getOpenFileName(window, title)[0]
        work = work.moved(lost, Path(found)) if found else work
    _soon(partial(recover, viewer, work))


def offer_recovery(viewer: Any, work: Abandoned | None) -> None:
    """Ask whether to recover some work, without making a script wait for the answer."""
    window = main_window(viewer)
    if work is None or window.findChild(QMessageBox, "recovery"):
        return
    text = f"This work was not saved when napari last stopped.\n\n{work}"
    question = QMessageBox(QMessageBox.Icon.Question, "Recover your work?", text, parent=window)
    question.setObjectName("recovery")
    question.setTextFormat(Qt.TextFormat.PlainText)
    question.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    recover = question.addButton("Recover", QMessageBox.ButtonRole.AcceptRole)
    recover.clicked.connect(lambda: recover_soon(viewer, work))
    question.addButton("Discard it", QMessageBox.ButtonRole.DestructiveRole).clicked.connect(
        lambda: work.discard()
    )
    question.addButton("Not now", QMessageBox.ButtonRole.RejectRole)
    question.setDefaultButton(recover)
    question.open()


def offer_work_on(viewer: Any, file: Path) -> None:
    if main_window(viewer).isVisible():
        offer_recovery(viewer, abandoned_on(file))


def may_close(viewer: Any, work: list[str]) -> bool:
    """Offer to save this work, and return whether the window may now close. A warning keeps it open."""
    text = "\n• ".join(["Save a scene before closing? This is not saved:", *work])
    buttons = _Button.Save | _Button.Discard | _Button.Cancel
    answer = QMessageBox.warning(main_window(viewer), "Save your work?", text, buttons, _Button.Save)
    return answer == _Button.Discard or (answer == _Button.Save and ask_to_save(viewer) is not None)


def add_to_file_menu(viewer: Any) -> None:
    """Put the commands at the top of napari's File menu, which a manifest cannot do."""
    window, menu = main_window(viewer), viewer.window.file_menu
    commands = {
        "Open Scene…": lambda: ask_to_open(viewer),
        "Save Scene…": lambda: ask_to_save(viewer),
        "Save Scene with All Its Data…": lambda: ask_to_save(viewer, pack=True),
    }
    actions = [QAction(text, window) for text in (*commands, "")]
    for action, command in zip(actions, commands.values()):
        action.triggered.connect(command)
    actions[1].setShortcut(SAVE_KEYS)
    actions[-1].setSeparator(True)
    window.addActions(actions[1:2])

    def insert() -> None:
        if actions[0] not in menu.actions():
            menu.insertActions(menu.actions()[0], actions)

    insert()
    # napari builds its menu again whenever a plugin comes or goes.
    menu.aboutToShow.connect(insert)
