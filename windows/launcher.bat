@echo off
setlocal DisableDelayedExpansion
rem Of all the files this has the longest path, so it is the first to be lost in a deep folder.
if not exist "%~dp0$longest_path" goto incomplete
$lines

:incomplete
chcp 936 >nul 2>nul
echo AutoControl 还没有完整解压。
echo 请右键点击 zip 文件，选择“全部解压缩”，解压到较短的路径（例如 D:\），再打开解压出来的文件夹。
echo.
echo AutoControl has not been fully extracted.
echo Right-click the zip, choose Extract All, give a short path such as D:\ and open the extracted folder.
echo.
pause
exit /b 1
