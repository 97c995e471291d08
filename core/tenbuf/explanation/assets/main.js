// Starts the page.

buildTabs();
buildSizes();
buildBudget();
listenToToolbar();
listenToGestures();
listenToSearch();
views.push(drawToolbar, drawSizes, drawSearch, drawTimeline, drawTables, drawBudget, drawDetails, drawCode);
onpopstate = followAddress;
onresize = () => show(state);
followAddress();
