// Reloads the page once its login has ended, so that an open tab shows the login form and none of its data.
window.dxlabLoginWatch ??= (() => {
  const checkLogin = async () => {
    const response = await fetch("/signed-in", { cache: "no-store" }).catch(() => null);
    if (response && [401, 403].includes(response.status)) location.reload();
  };
  document.addEventListener("visibilitychange", checkLogin);
  return setInterval(checkLogin, 2000);
})();
