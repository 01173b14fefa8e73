// On a phone, the sidebar's drawer covers the page. Close it when a page is chosen in it.
if (!window.closesDrawer) {
  window.closesDrawer = true;
  addEventListener("click", ({ target }) => {
    if (target.closest('[data-testid="stSidebarNavLink"]')) document.querySelector('[data-testid="stSidebarCollapseButton"] button')?.click();
  }, true);
}
